#include "io/formats/hdf5/variable.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

struct path {
    char text[IO_PATH_SIZE + 32];
};

static struct path join(const char *group, const char *name)
{
    struct path path;
    (void)snprintf(path.text, sizeof path.text, "%.4096s/%.24s", group, name);
    return path;
}

static int64_t space_length(hid_t space)
{
    int64_t length = h5.H5Sget_simple_extent_npoints(space);
    hdf5_release(space);
    return length;
}

int64_t dataset_length(hid_t dataset)
{
    return space_length(h5.H5Dget_space(dataset));
}

/* One number, or -1. */
static int64_t read_count(hid_t file, const char *group, const char *name)
{
    uint64_t count = UINT64_MAX;
    hid_t dataset = h5.H5Dopen2(file, join(group, name).text, H5P_DEFAULT);
    if (dataset_length(dataset) == 1)
        h5.H5Dread(dataset, *h5.H5T_NATIVE_UINT64_g, H5S_ALL, H5S_ALL, H5P_DEFAULT, &count);
    hdf5_release(dataset);
    return (int64_t)count;
}

static int64_t read_count_attribute(hid_t object, const char *name)
{
    uint64_t count = UINT64_MAX;
    hid_t attribute = h5.H5Aopen(object, name, H5P_DEFAULT);
    if (space_length(h5.H5Aget_space(attribute)) == 1)
        h5.H5Aread(attribute, *h5.H5T_NATIVE_UINT64_g, &count);
    hdf5_release(attribute);
    return (int64_t)count;
}

double attribute_number(hid_t object, const char *name)
{
    double number = NAN;
    hid_t attribute = h5.H5Aopen(object, name, H5P_DEFAULT);
    if (space_length(h5.H5Aget_space(attribute)) == 1)
        h5.H5Aread(attribute, *h5.H5T_NATIVE_DOUBLE_g, &number);
    hdf5_release(attribute);
    return number;
}

/* Characters, and objects such as strings and tables, are stored as integers too. */
static bool has_numeric_class(hid_t object)
{
    char class[64] = "double";
    hid_t attribute = h5.H5Aopen(object, "MATLAB_class", H5P_DEFAULT);
    hid_t type = h5.H5Aget_type(attribute);
    if (space_length(h5.H5Aget_space(attribute)) == 1 && h5.H5Tis_variable_str(type) == 0 &&
        h5.H5Tget_size(type) < sizeof class) {
        memset(class, 0, sizeof class);
        h5.H5Aread(attribute, type, class);
    }
    hdf5_release(type);
    hdf5_release(attribute);
    return strcmp(class, "double") == 0 || strcmp(class, "single") == 0 ||
           strcmp(class, "logical") == 0 || strncmp(class + (*class == 'u'), "int", 3) == 0;
}

/* Octave names the type of each variable, in a dataset beside its value. */
static bool has_numeric_type(hid_t file, const char *group)
{
    char name[64] = "";
    hid_t dataset = h5.H5Dopen2(file, join(group, "type").text, H5P_DEFAULT);
    hid_t type = h5.H5Dget_type(dataset);
    if (dataset_length(dataset) == 1 && h5.H5Tis_variable_str(type) == 0 &&
        h5.H5Tget_size(type) < sizeof name)
        h5.H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, name);
    hdf5_release(type);
    hdf5_release(dataset);
    return !strstr(name, "struct") && (strstr(name, "matrix") || strstr(name, "scalar"));
}

/* What a real number of this type is read as, or 0. h5py stores a bool as an enum. */
static gpusolve_type real_type(hid_t type)
{
    H5T_class_t class = h5.H5Tget_class(type);
    if (class == H5T_FLOAT)
        return h5.H5Tget_size(type) <= sizeof(float) ? GPUSOLVE_F32 : GPUSOLVE_F64;
    return class == H5T_INTEGER || class == H5T_ENUM ? GPUSOLVE_F64 : 0;
}

/* 0 for the name of a real part, 1 for that of an imaginary one, or -1. */
static int part_named(const char *name)
{
    static const char *const names[] = {"r", "i", "re", "im", "real", "imag", "real", "imaginary"};
    for (size_t i = 0; name && i < sizeof names / sizeof *names; i++)
        if (strcasecmp(name, names[i]) == 0)
            return (int)(i % 2);
    return -1;
}

static gpusolve_type complex_type(hid_t type, struct variable *variable)
{
    if (h5.H5Tget_class(type) != H5T_COMPOUND || h5.H5Tget_nmembers(type) != 2)
        return 0;
    gpusolve_type found[2] = {0};
    for (unsigned member = 0; member < 2; member++) {
        char *name = h5.H5Tget_member_name(type, member);
        hid_t member_type = h5.H5Tget_member_type(type, member);
        int part = part_named(name);
        if (part >= 0) {
            found[part] = real_type(member_type);
            (void)snprintf(variable->parts[part], sizeof variable->parts[part], "%s", name);
        }
        hdf5_release(member_type);
        h5.H5free_memory(name);
    }
    if (!found[0] || !found[1])
        return 0;
    return found[0] == GPUSOLVE_F32 && found[1] == GPUSOLVE_F32 ? GPUSOLVE_C64 : GPUSOLVE_C128;
}

static bool describe_values(hid_t file, const char *path, struct variable *variable)
{
    (void)snprintf(variable->values, sizeof variable->values, "%s", path);
    hid_t dataset = h5.H5Dopen2(file, path, H5P_DEFAULT);
    hid_t type = h5.H5Dget_type(dataset), space = h5.H5Dget_space(dataset);
    variable->type = real_type(type) ? real_type(type) : complex_type(type, variable);
    hsize_t size[H5S_MAX_RANK];
    int axes = h5.H5Sget_simple_extent_dims(space, size, NULL);
    for (int axis = 0; axis < axes; axis++)
        variable->size[axis] = (int64_t)size[variable->by_columns ? axes - 1 - axis : axis];
    variable->axes = axes;
    /* An empty array holds its own size. */
    if (h5.H5Aexists(dataset, "MATLAB_empty") > 0 ||
        h5.H5Aexists(dataset, "OCTAVE_EMPTY_MATRIX") > 0)
        variable->type = 0;
    if (axes == 0 && variable->by_columns && dataset_length(dataset) == 1)
        variable->size[variable->axes++] = 1;
    hdf5_release(space);
    hdf5_release(type);
    hdf5_release(dataset);
    return variable->type != 0 && axes >= 0;
}

static bool describe_sparse(hid_t file, const char *group, const char *starts, const char *rows,
                            int64_t row_count, struct variable *variable)
{
    memcpy(variable->starts, join(group, starts).text, sizeof variable->starts);
    memcpy(variable->rows, join(group, rows).text, sizeof variable->rows);
    if (!describe_values(file, join(group, "data").text, variable))
        variable->type = GPUSOLVE_F64; /* a matrix of zeros has no data */
    hid_t dataset = h5.H5Dopen2(file, variable->starts, H5P_DEFAULT);
    variable->axes = 2;
    variable->size[0] = row_count;
    variable->size[1] = dataset_length(dataset) - 1;
    hdf5_release(dataset);
    return variable->size[0] >= 0 && variable->size[1] >= 0;
}

static bool has_attribute(hid_t file, const char *path, const char *name)
{
    hid_t object = h5.H5Oopen(file, path, H5P_DEFAULT);
    bool found = object >= 0 && h5.H5Aexists(object, name) > 0;
    hdf5_release(object);
    return found;
}

/* The group of the variable that `name` is a part of, if any: Octave's A/value, MATLAB's A/jc. */
static bool find_owner(hid_t file, const char *name, struct path *owner)
{
    (void)snprintf(owner->text, sizeof owner->text, "%s", name);
    for (char *slash; (slash = strrchr(owner->text, '/'));) {
        *slash = '\0';
        if (has_attribute(file, owner->text, "MATLAB_sparse"))
            return true;
        if (has_attribute(file, owner->text, "OCTAVE_NEW_FORMAT"))
            return true;
    }
    return false;
}

static bool describe(hid_t file, enum origin origin, const char *name, struct variable *variable)
{
    *variable = (struct variable){0};
    hid_t object = h5.H5Oopen(file, name, H5P_DEFAULT);
    if (object < 0)
        return false;
    bool is_octave = h5.H5Aexists(object, "OCTAVE_NEW_FORMAT") > 0;
    variable->by_columns =
        origin != ORIGIN_UNKNOWN || is_octave || h5.H5Aexists(object, "MATLAB_class") > 0;
    bool found = is_octave ? has_numeric_type(file, name) : has_numeric_class(object);
    struct path value = join(name, "value");
    int64_t rows = is_octave ? read_count(file, value.text, "nr")
                             : read_count_attribute(object, "MATLAB_sparse");
    hdf5_release(object);
    if (found && rows >= 0)
        return is_octave ? describe_sparse(file, value.text, "cidx", "ridx", rows, variable)
                         : describe_sparse(file, name, "jc", "ir", rows, variable);
    return found && describe_values(file, is_octave ? value.text : name, variable);
}

bool variable_find(hid_t file, enum origin origin, const char *name, struct variable *variable)
{
    struct path path, owner;
    (void)snprintf(path.text, sizeof path.text, "%s", name);
    for (char *dot = path.text; origin == ORIGIN_MATLAB && (dot = strchr(dot, '.'));)
        *dot = '/'; /* a struct is a group */
    if (has_attribute(file, path.text, "OCTAVE_NEW_FORMAT") || !find_owner(file, path.text, &owner))
        return describe(file, origin, path.text, variable);
    return strcmp(join(owner.text, "value").text, path.text) == 0 &&
           describe(file, origin, owner.text, variable);
}

struct walk {
    enum origin origin;
    struct catalog *catalog;
};

static herr_t add_link(hid_t file, const char *name, const H5L_info_t *link, void *argument)
{
    (void)link;
    const struct walk *walk = argument;
    struct path owner;
    struct variable variable;
    bool is_matlab = walk->origin == ORIGIN_MATLAB;
    bool is_octave = has_attribute(file, name, "OCTAVE_NEW_FORMAT");
    if ((is_matlab && *name == '#') || (!is_octave && find_owner(file, name, &owner)))
        return 0;
    hid_t object = h5.H5Oopen(file, name, H5P_DEFAULT);
    bool is_folder = object >= 0 && h5.H5Iget_type(object) == H5I_GROUP && !is_octave;
    hdf5_release(object);
    struct path shown;
    (void)snprintf(shown.text, sizeof shown.text, "%s%s", is_matlab ? "" : "/", name);
    if (describe(file, walk->origin, name, &variable) && variable.axes > 0)
        catalog_add_array(walk->catalog, shown.text, variable.axes, variable.size);
    else if (!is_folder)
        catalog_add_other(walk->catalog, shown.text);
    return 0;
}

bool variable_list(hid_t file, enum origin origin, struct catalog *catalog)
{
    struct walk walk = {origin, catalog};
    return h5.H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, add_link, &walk) >= 0;
}
