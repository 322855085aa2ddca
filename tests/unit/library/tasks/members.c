#include "members.h"

void set_pair(struct job *job, int64_t system, int64_t i, int64_t j, number value)
{
    set(&job->p, &job->p.a, system, j, i, conjl(value));
    set(&job->p, &job->p.a, system, i, j, i == j ? creall(value) : value);
}

/* The random part has a norm of up to 1.7 sqrt(n). */
void make_tame(struct job *job, int64_t system)
{
    const struct problem *p = &job->p;
    int64_t n = p->n, shift = n ? random_below(n) : 0;
    long double heavy = 2 * sqrtl(n) + 2;
    for (int64_t j = 0; j < n; j++) {
        long double size = heavy + creall(random_number());
        if (job->method == GPUSOLVE_LU) {
            number phase = get(p, &p->a, system, (j + shift) % n, j);
            set(p, &p->a, system, (j + shift) % n, j, size * phase / size_of(phase));
            continue;
        }
        set(p, &p->a, system, j, j, size);
        for (int64_t i = j + 1; i < n; i++)
            set(p, &p->a, system, j, i, conjl(get(p, &p->a, system, i, j)));
    }
}

void make_doubtful(struct job *job, int64_t system)
{
    const struct problem *p = &job->p;
    if (p->n < 2)
        return;
    int64_t one = random_below(p->n), other = (one + 1 + random_below(p->n - 1)) % p->n;
    long double apart = type_is_single(p->type) ? 1e-3L : 1e-10L;
    job->members[system].is_doubtful = true;
    for (int64_t j = 0; j < p->n; j++) {
        number entry = get(p, &p->a, system, one, j);
        if (job->method == GPUSOLVE_LU)
            set(p, &p->a, system, other, j, entry + apart * get(p, &p->a, system, other, j));
        else if (j != other)
            set_pair(job, system, other, j, entry);
    }
    if (job->method == GPUSOLVE_CHOLESKY)
        set_pair(job, system, other, other, get(p, &p->a, system, one, one) * (1 + apart));
}

void make_failing(struct job *job, int64_t system, int64_t k)
{
    const struct problem *p = &job->p;
    bool is_lu = job->method == GPUSOLVE_LU;
    job->members[system].status = is_lu ? GPUSOLVE_SINGULAR : GPUSOLVE_NOT_POSITIVE_DEFINITE;
    job->members[system].info = (int32_t)k + 1;
    for (int64_t i = 0; is_lu && i < p->n; i++)
        set(p, &p->a, system, i, k, 0);
    if (is_lu)
        return;
    /* Past the first row the diagonal stays positive, and only elimination shows the fault. */
    int64_t j = k ? random_below(k) : 0;
    long double pivot = creall(get(p, &p->a, system, j, j));
    set_pair(job, system, k, j, k ? 2 * pivot : -pivot);
}

void make_non_finite(struct job *job, int64_t system)
{
    const struct problem *p = &job->p;
    int64_t i = random_below(p->n), j = random_below(p->n);
    long double value = random_below(2) ? NAN : INFINITY;
    bool is_whole = job->triangle == GPUSOLVE_WHOLE && !(p->flags & GPUSOLVE_NO_CHECK);
    if (job->method == GPUSOLVE_LU || is_whole)
        set(p, &p->a, system, i, j, value);
    else
        set_pair(job, system, i, j, value);
    job->members[system] = (struct member){.status = GPUSOLVE_NON_FINITE};
}

void make_b_non_finite(struct job *job, int64_t system)
{
    const struct problem *p = &job->p;
    struct member *member = &job->members[system];
    if (p->nrhs == 0 || job->task == GPUSOLVE_TASK_INVERT)
        return;
    set(p, &p->b, system, random_below(p->n), random_below(p->nrhs),
        random_below(2) ? NAN : -INFINITY);
    member->has_bad_b = member->status == GPUSOLVE_OK;
    member->status = GPUSOLVE_NON_FINITE;
    member->info = 0;
}

void spoil_some(struct job *job)
{
    int64_t n = job->p.n, kind = random_below(6);
    for (int64_t system = 1; system < job->p.count; system += 2, kind = (kind + 1) % 6) {
        if (kind == 0 || kind == 3)
            make_failing(job, system, kind ? n - 1 : random_below(n));
        else if (kind == 1)
            make_non_finite(job, system);
        else if (kind == 4)
            make_b_non_finite(job, system);
        else
            make_doubtful(job, system);
    }
}

static void scale_row_of_b(struct job *job, int64_t system, int64_t i, long double scale)
{
    const struct problem *p = &job->p;
    for (int64_t j = 0; job->task != GPUSOLVE_TASK_INVERT && j < p->nrhs; j++)
        set(p, &p->b, system, i, j, scale * get(p, &p->b, system, i, j));
}

void scale_system(struct job *job, int64_t system, long double of_a, long double of_b)
{
    const struct problem *p = &job->p;
    job->members[system].is_scaled = true;
    for (int64_t i = 0; i < p->n; i++) {
        for (int64_t j = 0; j < p->n; j++)
            set(p, &p->a, system, j, i, of_a * get(p, &p->a, system, j, i));
        scale_row_of_b(job, system, i, of_b);
    }
}

void make_uneven(struct job *job, int64_t system, int range)
{
    const struct problem *p = &job->p;
    job->members[system].is_scaled = true;
    for (int64_t i = 0; i < p->n; i++) {
        long double scale = scalbnl(1, (int)random_below(2 * range + 1) - range);
        for (int64_t j = 0; j < p->n; j++) {
            set(p, &p->a, system, i, j, scale * get(p, &p->a, system, i, j));
            if (job->method == GPUSOLVE_CHOLESKY)
                set(p, &p->a, system, j, i, scale * get(p, &p->a, system, j, i));
        }
        scale_row_of_b(job, system, i, scale);
    }
}

long double extreme_of(gpusolve_type type)
{
    return type_is_single(type) ? 1e30L : 1e300L;
}
