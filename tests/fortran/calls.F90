! Every call of the module on host arrays, with the number type NUMBER of kind KIND_OF.
program calls
    use, intrinsic :: iso_c_binding
    use, intrinsic :: ieee_arithmetic, only: ieee_is_nan
    use gpusolve
    implicit none

    integer, parameter :: wp = KIND_OF, n = 5, nrhs = 2, nx = 3, ny = 4
    NUMBER(wp), target :: a(n, n, nx, ny), truth(n, nrhs, nx, ny), b(n, nrhs, nx, ny)
    NUMBER(wp), target :: x(n, nrhs, nx, ny), factors(n, n, nx, ny), logdets(2, nx, ny)
    integer(c_int32_t), target :: pivots(n, nx, ny)
    type(gpusolve_result), target :: results(nx, ny)
    type(gpusolve_context) :: context
    character(len=200) :: message
    integer :: stat, i, j, checks = 0

    call fill(a, size(a))
    call fill(truth, size(truth))
    do i = 1, n
        a(i, n + 1 - i, :, :) = a(i, n + 1 - i, :, :) + 2 * n
    end do
    call multiply()

    call gpusolve_solve(context, a, b, x, stat=stat, errmsg=message)
    call refused('there is no context; call gpusolve_create first')
    call gpusolve_create(context, threads=-1, stat=stat, errmsg=message)
    call refused('device, threads and memory_limit must not be negative')
    call gpusolve_create(context, memory_limit=2_c_int64_t**32)
    call test_shapes()
    call test_sections()
    call test_factors()
    call test_inverse_and_determinant()
    call test_addresses()
    call test_misfits()
    call test_cholesky()
    call test_failures()
    call gpusolve_destroy(context)
    call gpusolve_destroy(context)
    print '(i0, a)', checks, ' checks passed'

contains

    subroutine fill(values, count)
        integer, intent(in) :: count
        NUMBER(wp), intent(out) :: values(count)

        values = [(cmplx(sin(real(i, wp)**2), cos(real(3 * i, wp)), wp), i=1, count)]
    end subroutine

    function adjoint(matrix)
        NUMBER(wp), intent(in) :: matrix(n, n)
        NUMBER(wp) :: adjoint(n, n)

        adjoint = conjg(cmplx(transpose(matrix), kind=wp))
    end function

    subroutine multiply()
        do concurrent(i=1:nx, j=1:ny)
            b(:, :, i, j) = matmul(a(:, :, i, j), truth(:, :, i, j))
        end do
    end subroutine

    subroutine check(holds, what)
        logical, intent(in) :: holds
        character(len=*), intent(in) :: what

        if (.not. holds) error stop what
        checks = checks + 1
        x = 9
    end subroutine

    elemental logical function near(one, other)
        NUMBER(wp), intent(in) :: one, other

        near = abs(one - other) < 200 * epsilon(1.0_wp)
    end function

    subroutine refused(text)
        character(len=*), intent(in) :: text

        call check(stat == GPUSOLVE_ERROR_ARGUMENT .and. message == text, text//' /= '//message)
    end subroutine

    subroutine test_shapes()
        type(gpusolve_result) :: one

        call gpusolve_solve(context, a(:, :, 2, 3), b(:, 1, 2, 3), x(:, 1, 1, 1), one)
        call check(all(near(x(:, 1, 1, 1), truth(:, 1, 2, 3))), 'one vector')
        call check(one%status == GPUSOLVE_OK .and. one%backward_error < 80 * epsilon(1.0_wp) .and. &
                   one%rcond > 1e-3 .and. one%rcond <= 1, 'its result')
        call gpusolve_solve(context, a(:, :, 2, 3), b(:, :, 2, 3), x(:, :, 1, 1))
        call check(all(near(x(:, :, 1, 1), truth(:, :, 2, 3))), 'one matrix')
        call gpusolve_solve(context, a(:, :, :, 2), b(:, :, :, 2), x(:, :, :, 2))
        call check(all(near(x(:, :, :, 2), truth(:, :, :, 2))), 'a batch')
        results%status = -1
        call gpusolve_solve(context, a, b, x, results, stat=stat)
        call check(all(near(x, truth)) .and. all(results%status == 0) .and. stat == 0, 'two axes')
        call gpusolve_solve(context, a(:, :, :, :0), b(:, :, :, :0), x(:, :, :, :0), results(:, :0))
        call gpusolve_solve(context, a(:0, :0, :, :), b(:0, :, :, :), x(:0, :, :, :), results)
        call check(all(abs(x - 9) <= 0) .and. all(results%rcond >= 1), 'empty arrays')
    end subroutine

    subroutine test_sections()
        results%status = -1
        call gpusolve_solve(context, a(n:1:-1, :, 2, :), b(n:1:-1, 2, 2, :), x(:, 1, 3, :), results(2, :))
        call check(all(near(x(:, 1, 3, :), truth(:, 2, 2, :))) .and. &
                   count(abs(x - 9) > 0) == n * ny, 'sections')
        call check(all(results(2, :)%status == 0) .and. count(results%status == 0) == ny, &
                   'a section of results')
        call gpusolve_solve(context, a(:1, :1, 1, 1), a(:1, 1:1, 1, 1), x(:1, 1:1, 1, 1))
        call check(abs(x(1, 1, 1, 1) - 1) < 1e-6, 'sections without gaps')

        ! A compiler may copy these or not.
        associate (row => a(:, :, 2, :), flags => results(2, :))
            call gpusolve_solve(context, row, b(:, :, 2, :), x(:, :, 2, :), stat=stat, errmsg=message)
            call check(merge(all(near(x(:, :, 2, :), truth(:, :, 2, :))), &
                             index(message, 'a has gaps') == 1, stat == 0), 'a named section')
            results%status = -1
            call gpusolve_invert(context, a(:, :, 1, :), factors(:, :, 1, :), flags, stat=stat)
            call check(all(results(1:3:2, :)%status == -1) .and. &
                       (stat == GPUSOLVE_ERROR_ARGUMENT .or. all(flags%status == 0)), 'named results')
        end associate
    end subroutine

    subroutine test_factors()
        call gpusolve_factor(context, a, factors, pivots)
        call check(all(pivots(1, :, :) == n) .and. all(near(factors(1, :, :, :), a(n, :, :, :))), &
                   'the first row of U')
        call gpusolve_solve_factored(context, a, factors, pivots, b, x, results)
        call check(all(near(x, truth)) .and. all(results%status == GPUSOLVE_OK), 'from factors')
        call gpusolve_solve_factored(context, factors=factors, pivots=pivots, b=b, x=x, results=results)
        call check(all(near(x, truth)) .and. all(results%status == GPUSOLVE_UNCHECKED), 'without A')
        call gpusolve_solve_factored(context, a(:, :, 1, 1), factors(:, :, 1, 1), pivots(:, 1, 1), &
                                     matmul(adjoint(a(:, :, 1, 1)), truth(:, 1, 1, 1)), &
                                     x(:, 1, 1, 1), transpose=GPUSOLVE_CONJUGATE_TRANSPOSE)
        call check(all(near(x(:, 1, 1, 1), truth(:, 1, 1, 1))), 'the adjoint')
        pivots = 0
        call gpusolve_solve(context, a, b, x, factors=factors, pivots=pivots)
        call check(all(near(x, truth)) .and. all(pivots(1, :, :) == n), 'a solve that keeps factors')
    end subroutine

    subroutine test_inverse_and_determinant()
        NUMBER(wp) :: small(2, 2), expected(2)

        call gpusolve_invert(context, a, factors)
        call check(all(near(matmul(factors(:, :, 3, 2), b(:, :, 3, 2)), truth(:, :, 3, 2))), 'inverse')
        small = reshape([1, 3, 2, 4], [2, 2])
        expected = [-1.0_wp, log(2.0_wp)]
        call gpusolve_logdet(context, small, logdets(:, 1, 1))
        call check(all(near(logdets(:, 1, 1), expected)), 'log-determinant')
    end subroutine

    subroutine test_addresses()
        type(gpusolve_array) :: at_a, at_b, at_x, at_factors
        type(gpusolve_system), target :: systems(2)
        type(gpusolve_result), pointer :: pinned(:)
        type(c_ptr) :: memory
        real(c_double), target :: errors(nx, ny)
        integer(c_int32_t), target :: used(nx, ny)
        NUMBER(wp) :: expected(2, nx, ny)

        at_a = gpusolve_array(c_loc(a), TYPE_CODE, shape(a))
        at_b = gpusolve_array(c_loc(b), TYPE_CODE, shape(b))
        at_x = gpusolve_array(c_loc(x), TYPE_CODE, shape(x, c_int64_t))
        at_factors = gpusolve_array(c_loc(factors), TYPE_CODE, shape(a))
        call gpusolve_host_alloc(context, c_sizeof(results), memory)
        call c_f_pointer(memory, pinned, [nx * ny])
        pinned%status = -1
        errors = -1
        call gpusolve_solve(context, at_a, at_b, at_x, memory, &
                            options=gpusolve_options(error_estimates=c_loc(errors)))
        call check(all(near(x, truth)) .and. all(pinned%status == 0) .and. all(errors > 0), 'addresses')
        call gpusolve_solve(context, a, b, x, options=gpusolve_options(factor_type=GPUSOLVE_FACTOR_SINGLE, &
                                                                       factors_used=c_loc(used)))
        call check(all(near(x, truth)) .and. &
                   all(used == merge(GPUSOLVE_FACTOR_SINGLE, GPUSOLVE_FACTOR_SAME, wp == c_double)), &
                   'single-precision factors')
        call gpusolve_factor(context, at_a, at_factors, c_loc(pivots), memory)
        call gpusolve_solve_factored(context, at_a, at_factors, c_loc(pivots), at_b, at_x, memory)
        call check(all(near(x, truth)), 'factors by address')
        call gpusolve_invert(context, at_a, at_factors, memory)
        call check(all(near(matmul(factors(:, :, 3, 4), b(:, :, 3, 4)), truth(:, :, 3, 4))), &
                   'the inverse by address')
        call gpusolve_logdet(context, a, expected)
        call gpusolve_logdet(context, at_a, gpusolve_array(c_loc(logdets), TYPE_CODE, [2, nx, ny]), memory)
        call check(all(near(logdets, expected)), 'determinants by address')
        call gpusolve_solve(context, at_a, gpusolve_array(c_loc(b), 0_c_int, shape(b)), at_x, memory, &
                            stat=stat, errmsg=message)
        call refused('b has another type than the matrix')

        systems(1) = gpusolve_system(n=n, nrhs=nrhs, a=c_loc(a), b=c_loc(b), x=c_loc(x))
        systems(2) = gpusolve_system(n=1, nrhs=1, a=c_loc(a), b=c_loc(a), x=c_loc(x(1, 1, 2, 1)))
        call gpusolve_run(context, gpusolve_problem(type=TYPE_CODE, count=2, systems=c_loc(systems), &
                                                    results=memory))
        call check(all(near(x(:, :, 1, 1), truth(:, :, 1, 1))) .and. abs(x(1, 1, 2, 1) - 1) < 1e-6, &
                   'mixed sizes')
        call gpusolve_host_free(context, memory)
    end subroutine

    subroutine test_misfits()
        call gpusolve_solve(context, a(:, :4, 1, 1), b, x, stat=stat, errmsg=message)
        call refused('the matrix has shape (5, 4), and must be (n, n) or (n, n, ...)')
        call gpusolve_solve(context, a, b(:, :, :2, :), x, stat=stat, errmsg=message)
        call refused('b has shape (5, 2, 2, 4), where the call needs (5, 2, 3, 4)')
        call gpusolve_solve(context, a, b(:, 1, :, :), x, stat=stat, errmsg=message)
        call refused('x has shape (5, 2, 3, 4), where the call needs (5, 3, 4)')
        call gpusolve_solve(context, a, b, x, results(:, 1), stat=stat, errmsg=message)
        call refused('results has shape (3), where the call needs (3, 4)')
        call gpusolve_factor(context, a, factors, pivots(:, :, 1), stat=stat, errmsg=message)
        call refused('pivots has shape (5, 3), where the call needs (5, 3, 4)')
        call gpusolve_factor(context, a, factors, stat=stat, errmsg=message)
        call refused('pivots is NULL')
    end subroutine

    subroutine test_cholesky()
        type(gpusolve_options), parameter :: upper = &
            gpusolve_options(method=GPUSOLVE_CHOLESKY, triangle=GPUSOLVE_UPPER)

        call gpusolve_solve(context, a, b, x, results, options=gpusolve_options(method=GPUSOLVE_CHOLESKY))
        call check(all(results%status == GPUSOLVE_NOT_POSITIVE_DEFINITE), 'not definite')
        call check(gpusolve_status_name(results(1, 1)%status) == 'not_positive_definite', 'its name')
        do j = 1, ny
            do i = 1, nx
                a(:, :, i, j) = matmul(a(:, :, i, j), adjoint(a(:, :, i, j)))
            end do
        end do
        call multiply()
        a(n, 1, :, :) = 1000
        call gpusolve_factor(context, a, factors, options=upper)
        call gpusolve_solve_factored(context, a, factors, b=b, x=x, options=upper)
        call check(all(near(x, truth)), 'Cholesky')
    end subroutine

    subroutine test_failures()
        a(:, 2, 2, 1) = 0
        call gpusolve_solve(context, a, b, x, results)
        call check(all(ieee_is_nan(real(x(:, :, 2, 1)))) .and. count(results%status /= 0) == 1 .and. &
                   results(2, 1)%status == GPUSOLVE_SINGULAR, 'a singular member')
        call gpusolve_solve(context, a, b, x, results, stat=stat, errmsg=message)
        call check(stat == GPUSOLVE_NOT_SOLVED .and. message == 'system 2 of 12 is singular', message)
        if (command_argument_count() > 0) call gpusolve_solve(context, a, b, x)
    end subroutine
end program
