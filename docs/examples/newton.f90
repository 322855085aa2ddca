! One implicit step of stiff chemistry in many cells, by a Newton iteration that factors each cell's
! Jacobian once and then only solves.
!
! Three species react as A -> B (slow), B + B -> B + C (very fast) and B + C -> A + C (fast).
! Backward Euler asks for the y at which g(y) = y - start - dt f(y) is zero.
program newton
    use, intrinsic :: iso_fortran_env, only: int32, real64
    use gpusolve
    implicit none

    integer, parameter :: species = 3, cells = 10000, most_iterations = 20
    real(real64), parameter :: dt = 0.1_real64, tolerance = 1e-12_real64
    real(real64), allocatable :: rates(:, :), start(:, :), y(:, :), g(:, :), step(:, :)
    real(real64), allocatable :: jacobian(:, :, :), factors(:, :, :)
    integer(int32), allocatable :: pivots(:, :)
    type(gpusolve_context) :: context
    integer :: cell, iteration

    allocate (rates(3, cells), start(species, cells), pivots(species, cells))
    allocate (jacobian(species, species, cells), factors(species, species, cells))
    allocate (y, g, step, mold=start)

    ! The cells are ever warmer, so their reactions are ever faster.
    do cell = 1, cells
        rates(:, cell) = [4e-2_real64, 3e7_real64, 1e4_real64] * (1 + real(cell, real64) / cells)
        start(:, cell) = [0.9_real64, 2e-5_real64, 0.1_real64 - 2e-5_real64]
        jacobian(:, :, cell) = derivative_of_g(start(:, cell), rates(:, cell))
    end do

    ! These calls have no STAT and no RESULTS, so any system that is not ok stops the program.
    call gpusolve_create(context)
    call gpusolve_factor(context, jacobian, factors, pivots)
    y = start
    do iteration = 0, most_iterations
        do cell = 1, cells
            g(:, cell) = y(:, cell) - start(:, cell) - dt * f(y(:, cell), rates(:, cell))
        end do
        if (maxval(abs(g)) <= tolerance) exit
        call gpusolve_solve_factored(context, jacobian, factors, pivots, g, step)
        y = y - step
    end do
    call gpusolve_destroy(context)
    if (iteration > most_iterations) error stop 'the iteration did not converge'

    print '(i0, a, i0, a)', cells, ' cells converged with one factorisation and ', iteration, ' solves'
    print '(a, 3es13.5)', 'the warmest holds', y(:, cells)

contains

    pure function f(y, k)
        real(real64), intent(in) :: y(species), k(3)
        real(real64) :: f(species)

        f(1) = -k(1) * y(1) + k(3) * y(2) * y(3)
        f(3) = k(2) * y(2)**2
        f(2) = -f(1) - f(3)
    end function

    pure function derivative_of_g(y, k) result(d)
        real(real64), intent(in) :: y(species), k(3)
        real(real64) :: d(species, species)
        integer :: i

        d(1, :) = -dt * [-k(1), k(3) * y(3), k(3) * y(2)]
        d(3, :) = -dt * [0.0_real64, 2 * k(2) * y(2), 0.0_real64]
        d(2, :) = -d(1, :) - d(3, :)
        do i = 1, species
            d(i, i) = d(i, i) + 1
        end do
    end function
end program
