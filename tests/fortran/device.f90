! A batch in device memory, factored and solved on a stream of the program's.
program device
    use, intrinsic :: iso_c_binding
    use gpusolve
    implicit none

    interface
        integer(c_int) function cuda_malloc(memory, bytes) bind(c, name='cudaMalloc')
            import
            type(c_ptr) :: memory
            integer(c_size_t), value :: bytes
        end function

        integer(c_int) function cuda_copy(to, from, bytes, kind, stream) bind(c, name='cudaMemcpyAsync')
            import
            type(c_ptr), value :: to, from, stream
            integer(c_size_t), value :: bytes
            integer(c_int), value :: kind
        end function

        integer(c_int) function cuda_stream(stream, flags) bind(c, name='cudaStreamCreateWithFlags')
            import
            type(c_ptr) :: stream
            integer(c_int), value :: flags
        end function

        integer(c_int) function cuda_wait(stream) bind(c, name='cudaStreamSynchronize')
            import
            type(c_ptr), value :: stream
        end function
    end interface

    integer, parameter :: n = 6, cells = 100
    integer(c_int), parameter :: to_device = 1, to_host = 2, non_blocking = 1
    real(c_double), target :: a(n, n, cells), b(n, cells), x(n, cells), truth(n, cells)
    real(c_double), pointer, contiguous :: on_device(:, :, :), side_on_device(:, :)
    type(gpusolve_result), target :: results(cells)
    type(c_ptr) :: d_a, d_b, d_factors, d_pivots, d_results
    type(gpusolve_array) :: at_a, at_b, at_factors
    type(gpusolve_context) :: context
    type(gpusolve_options) :: options
    character(len=200) :: message
    integer :: i, stat

    call random_number(a)
    call random_number(truth)
    do i = 1, n
        a(i, n + 1 - i, :) = 2 * n
    end do
    do i = 1, cells
        b(:, i) = matmul(a(:, :, i), truth(:, i))
    end do
    call gpusolve_create(context, GPUSOLVE_BACKEND_CUDA, device=0)
    call must(cuda_stream(options%stream, non_blocking))
    call must(cuda_malloc(d_a, c_sizeof(a)))
    call must(cuda_malloc(d_factors, c_sizeof(a)))
    call must(cuda_malloc(d_b, c_sizeof(b)))
    call must(cuda_malloc(d_pivots, 4_c_size_t * n * cells))
    call must(cuda_malloc(d_results, c_sizeof(results)))
    at_a = gpusolve_array(d_a, GPUSOLVE_F64, shape(a))
    at_factors = gpusolve_array(d_factors, GPUSOLVE_F64, shape(a))
    at_b = gpusolve_array(d_b, GPUSOLVE_F64, shape(b))

    call must(cuda_copy(d_a, c_loc(a), c_sizeof(a), to_device, options%stream))
    call must(cuda_copy(d_b, c_loc(b), c_sizeof(b), to_device, options%stream))
    call gpusolve_factor(context, at_a, at_factors, d_pivots, d_results, options)
    call gpusolve_solve_factored(context, at_a, at_factors, d_pivots, at_b, at_b, d_results, &
                                 options=options)
    call must(cuda_copy(c_loc(x), d_b, c_sizeof(x), to_host, options%stream))
    call must(cuda_copy(c_loc(results), d_results, c_sizeof(results), to_host, options%stream))
    call must(cuda_wait(options%stream))
    if (.not. all(abs(x - truth) < 1e-13_c_double)) error stop 'wrong answers'
    if (any(results%status /= GPUSOLVE_OK)) error stop 'wrong statuses'

    call c_f_pointer(d_a, on_device, shape(a))
    call c_f_pointer(d_b, side_on_device, shape(b))
    call gpusolve_solve(context, on_device(:, :, 1), side_on_device(:, 1), side_on_device(:, 2), &
                        stat=stat, errmsg=message)
    if (stat /= GPUSOLVE_ERROR_ARGUMENT .or. index(message, 'device arrays') == 0) error stop message
    call gpusolve_destroy(context)
    print '(a)', 'solved on the device'

contains

    subroutine must(status)
        integer(c_int), intent(in) :: status

        if (status /= 0) error stop 'a CUDA call failed'
    end subroutine
end program
