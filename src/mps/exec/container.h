/* Apptainer and SingularityCE hide /run from a container, and with --cleanenv the variables too.
 * They take further orders from variables, which these calls set and take back. */
#ifndef GPUSOLVE_MPS_EXEC_CONTAINER_H
#define GPUSOLVE_MPS_EXEC_CONTAINER_H

/* Sets a variable, or unsets it for NULL. */
typedef void setter(const char *name, const char *value);

/* The same, for the task and for the containers that it starts. */
void container_set(setter *set, const char *name, const char *value);

/* Unsets the containers' copies that have this value, which may be NULL. */
void container_take_back(setter *set, const char *name, const char *value);

void container_bind(setter *set, const char *directory);
void container_unbind(setter *set, const char *directory);

/* As --nv does, unless the user has said otherwise. */
void container_give_driver(setter *set);

#endif
