/* An old program, or with -shared a plugin, whose LAPACK has integers of the type INTEGER. */
#include <stdio.h>

#ifndef INTEGER
#define INTEGER int
#endif
typedef INTEGER integer;

void dgesv_(integer *n, integer *nrhs, double *a, integer *lda, integer *ipiv, double *b,
            integer *ldb, integer *info);

int main(void)
{
    integer n = 2, nrhs = 1, pivots[] = {-1, -1}, info = -1;
    double a[] = {1, 2, 3, 2}, b[] = {7, 6};
    dgesv_(&n, &nrhs, a, &n, pivots, b, &n, &info);
    printf("info %ld, pivots %ld %ld, factors %g %g %g %g, x %g %g\n", (long)info, (long)pivots[0],
           (long)pivots[1], a[0], a[1], a[2], a[3], b[0], b[1]);
    return 0;
}
