# Two ways to fill a Jacobian: a kernel for each entry, or one for all.
#   cudaguard run --storm=log -- julia jacobian.jl slow
#   cudaguard run --budget=launches=100 -- julia jacobian.jl fast
const cuda = "libcuda.so.1"
const Handle = Ptr{Cvoid}
const SIZE = 100
const source = ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry derive() { ret; }\n"

ok(result) = result == 0 || error("CUDA error $result")

function slow_jacobian(derive)
    for entry in 1:SIZE^2
        ok(@ccall cuda.cuLaunchKernel(derive::Handle, 1::Cuint, 1::Cuint, 1::Cuint,
            1::Cuint, 1::Cuint, 1::Cuint, 0::Cuint, C_NULL::Handle, C_NULL::Handle, C_NULL::Handle)::Cint)
    end
end

function fast_jacobian(derive)
    ok(@ccall cuda.cuLaunchKernel(derive::Handle, SIZE::Cuint, 1::Cuint, 1::Cuint,
        SIZE::Cuint, 1::Cuint, 1::Cuint, 0::Cuint, C_NULL::Handle, C_NULL::Handle, C_NULL::Handle)::Cint)
end

context, code, derive = Ref{Handle}(), Ref{Handle}(), Ref{Handle}()
ok(@ccall cuda.cuInit(0::Cuint)::Cint)
ok(@ccall cuda.cuDevicePrimaryCtxRetain(context::Ref{Handle}, 0::Cint)::Cint)
ok(@ccall cuda.cuCtxSetCurrent(context[]::Handle)::Cint)
ok(@ccall cuda.cuModuleLoadData(code::Ref{Handle}, source::Cstring)::Cint)
ok(@ccall cuda.cuModuleGetFunction(derive::Ref{Handle}, code[]::Handle, "derive"::Cstring)::Cint)
(ARGS == ["slow"] ? slow_jacobian : fast_jacobian)(derive[])
