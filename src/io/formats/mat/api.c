#include "io/formats/mat/api.h"

struct matio_api matio;
static const char *const names[] = {MATIO_SYMBOLS(LIBRARY_NAME) NULL};
static struct library library = {MATIO_FOLDER, MATIO_SONAME, names, &matio, false};

static char complaint[256];

static void keep_complaint(int level, char *message)
{
    if (!complaint[0] && level <= (MATIO_LOG_LEVEL_CRITICAL))
        (void)snprintf(complaint, sizeof complaint, "%s", message);
}

bool matio_enter(const char *path, struct io_error *error)
{
    if (!library_enter(&library, path, error))
        return false;
    complaint[0] = '\0';
    matio.Mat_LogInitFunc("gpusolve", keep_complaint);
    return true;
}

const char *matio_complaint(void)
{
    return complaint[0] ? complaint : NULL;
}
