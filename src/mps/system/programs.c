#include "mps/system/programs.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mps/system/text.h"
#include "mps/system/trust.h"

static bool is_executable(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static bool search(const char *directories, const char *name, char *path)
{
    while (directories && *directories) {
        int length = (int)strcspn(directories, ":");
        if (directories[0] == '/' &&
            text_format(path, PATH_SIZE, "%.*s/%s", length, directories, name) &&
            is_executable(path))
            return true;
        directories += length + (directories[length] == ':');
    }
    return false;
}

static bool locate(const char *name, char *path)
{
    if (name[0] == '/')
        return text_format(path, PATH_SIZE, "%s", name) && is_executable(path);
    return search(SYSTEM_PATH, name, path) || search(text_variable("PATH"), name, path);
}

static bool locate_control(const struct config *config, char *path)
{
    if (config->control_program[0])
        return locate(config->control_program, path);
    const char *found_when_built = GPUSOLVE_MPS_CONTROL;
    return (found_when_built[0] && locate(found_when_built, path)) || locate(CONTROL_PROGRAM, path);
}

enum lookup program_find_control(const struct config *config, char *path, struct cause *cause)
{
    if (locate_control(config, path))
        return trust_if_root(path, cause) ? PROGRAM_FOUND : PROGRAM_REFUSED;
    cause_set(cause,
              "%s is missing or not executable; install the driver's MPS programs, or set "
              "control_program",
              config->control_program[0] ? config->control_program : CONTROL_PROGRAM);
    return PROGRAM_MISSING;
}

static bool locate_beside_control(const struct config *config, const char *name, char *path)
{
    char control[PATH_SIZE];
    return name[0] != '/' && locate_control(config, control) &&
           text_path_beside(path, PATH_SIZE, control, name) && is_executable(path);
}

enum lookup program_find(const struct config *config, const char *name, char *path,
                         struct cause *cause)
{
    if (locate_beside_control(config, name, path) || locate(name, path))
        return trust_if_root(path, cause) ? PROGRAM_FOUND : PROGRAM_REFUSED;
    cause_set(cause, "%s is missing or not executable", name);
    return PROGRAM_MISSING;
}
