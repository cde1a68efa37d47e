"""PyTorch's own copies, and the program's through overrides, hooks and wrappers."""

import io
import os
import pickle
import types

import torch
import torch.distributed as dist
from outcomes import show
from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook
from torch.nn.parallel import DistributedDataParallel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode
from whose_copy import CASES, case, judge_all

os.environ["GLOO_SOCKET_IFNAME"] = "lo"
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
h, x = torch.ones(4), torch.ones(4).cuda()
pinned, pinned_index = h.pin_memory(), torch.tensor([0, 1]).pin_memory()
# Later releases pass this kernel a table.
HAS_NORM_TABLE = torch.__version__ >= "2.16"


def line(expected, statement):
    code = compile(statement, statement, "exec")
    CASES[statement] = expected, lambda: lambda: exec(code, globals())


def within(manager, statement):
    with manager:
        exec(statement, globals())


def weights():
    parameters = [torch.nn.Parameter(x.clone()) for _ in range(2)]
    for parameter in parameters:
        parameter.grad = x.clone()
    return parameters


def saved():
    file = io.BytesIO()
    torch.save(x, file)
    return io.BytesIO(file.getvalue())


# A kernel's table, and the program's own pinned data beside it.
line("internal", "torch._chunk_cat([x, x], 0, 2)")
line("internal" if HAS_NORM_TABLE else "none", "torch.nn.utils.clip_grad_norm_(weights(), 1.0)")
line("implicit", "torch.nn.utils.clip_grad_norm_(weights(), 1.0, error_if_nonfinite=True)")
line("implicit", "x[pinned_index]")
line("implicit", "x.clone()[pinned_index] = x[:2]")
line("implicit", "x[:] = pinned")
line("explicit", "pinned.to('cuda', non_blocking=True)")

# The framework's own use of its explicit calls, on the program's data.
line("implicit", "h.type_as(x)")
line("implicit", "x.type(torch.FloatTensor)")
line("explicit", "h.to(x)")
line("implicit", "x.nonzero()")
line("implicit", "torch.as_tensor(h, device='cuda')")
line("implicit", "torch.nn.DataParallel(torch.nn.Identity(), device_ids=[0])(h)")
line("implicit", "within(torch.autograd.graph.save_on_cpu(), 'weights()[0].sin()')")


@case("implicit")
def unpickling():
    data = pickle.dumps(x)
    return lambda: pickle.loads(data)


@case("implicit")
def gradient_scaler():
    scaler, parameters = torch.amp.GradScaler(), weights()
    scaler.scale(x)
    return lambda: scaler.step(torch.optim.SGD(parameters))


@case("none")
def gradient_scaler_as_advised():
    scaler, parameters = torch.amp.GradScaler(), weights()
    scaler.scale(x)
    return lambda: scaler.step(torch.optim.SGD(parameters, fused=True))


class Counter(torch.nn.PReLU):
    """Overrides the private steps of moving and loading, as torchmetrics does."""

    def __init__(self, extra=""):
        super().__init__()
        self.total, self.extra = torch.zeros(1), extra

    def _apply(self, fn):
        self.total = fn(self.total)
        exec(self.extra, globals())
        return super()._apply(fn)

    def _load_from_state_dict(self, *arguments):
        exec(self.extra, globals())
        super()._load_from_state_dict(*arguments)


class Unpickler(pickle.Unpickler):
    def load(self):
        return super().load()


own_pickle = types.SimpleNamespace(Unpickler=Unpickler, load=pickle.load, __name__="own")
line("explicit", "Counter().to('cuda')")
line("explicit", "torch.nn.Sequential(torch.nn.Sequential(Counter())).cuda()")
line("explicit", "Counter().load_state_dict({'weight': x[:1]})")
for read in ("x[0].item()", "repr(x)", "pickle.dumps(x)", "torch.tensor(1.0, device='cuda')"):
    line("implicit", f"Counter({read!r}).cpu()")
    line("implicit", f"Counter({read!r}).load_state_dict({{'weight': h[:1]}})")


@case("explicit")
def loading_with_another_unpickler():
    file = saved()
    return lambda: torch.load(file, pickle_module=own_pickle, weights_only=False)


class Dispatching(TorchDispatchMode):
    def __init__(self, extra=""):
        super().__init__()
        self.extra = extra

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        exec(self.extra, globals())
        return function(*arguments, **keywords or {})


class Overriding(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), keywords=None):
        return function(*arguments, **keywords or {})


for mode in ("Dispatching()", "Overriding()", "FlopCounterMode(display=False)"):
    for statement in ("h.to('cuda')", "x.cpu()", "Counter().cuda()"):
        line("explicit", f"within({mode}, {statement!r})")
    for statement in ("x[0].item()", "x.tolist()", "x[[0, 1]]", "x[:] = h"):
        line("implicit", f"within({mode}, {statement!r})")
    line("internal", f"within({mode}, 'torch._chunk_cat([x, x], 0, 2)')")
line("explicit", "with FlopCounterMode(display=False), Dispatching(): x.cpu()")
line("implicit", "with Dispatching('x.tolist()'): h.cuda()")
line("implicit", "with Dispatching('torch.ops.aten._local_scalar_dense(x)'): h.cuda()")
line("implicit", "torch.ops.aten._local_scalar_dense(x)")


@case("explicit")
def a_tensor_subclass_of_pytorchs_own():
    nested = torch.nested.nested_tensor([h, h[:2]], layout=torch.jagged)
    return lambda: nested.to("cuda")


def data_parallel(hook=noop_hook, **options):
    model = DistributedDataParallel(torch.nn.PReLU().cuda(), device_ids=[0], **options)
    model.register_comm_hook(None, hook)
    return model


def train(model, data=x):
    for _ in range(3):
        model(data).sum().backward()


@case("internal")
def ddp_constructor():
    module = torch.nn.PReLU().cuda()
    return lambda: DistributedDataParallel(module, device_ids=[0])


@case("internal")
def ddp_steps():
    model = data_parallel()
    return lambda: train(model)


@case("internal")
def ddp_finding_unused_parameters():
    model = data_parallel(find_unused_parameters=True)
    return lambda: train(model)


@case("implicit")
def ddp_moving_the_input():
    model = data_parallel()
    return lambda: model(h)


@case("implicit")
def ddp_with_a_hook_that_reads():
    model = data_parallel(lambda state, bucket: (x[0].item(), noop_hook(state, bucket))[1])
    return lambda: train(model)


line("internal", "dist.broadcast_object_list(['text'], 0, device=x.device)")
line("implicit", "dist.broadcast_object_list([x], 0, device=x.device)")


@case("explicit")
def a_captured_copy():
    graph, target = torch.cuda.CUDAGraph(), x.clone()
    with torch.cuda.graph(graph):
        target.copy_(pinned, non_blocking=True)
        torch._chunk_cat([x, x], 0, 2)
    return graph.replay


def compiled(function, **options):
    torch.compiler.reset()
    return torch.compile(function, **options)


# The compiler runs the program's reads as it finds them, whichever way it does so.
line("implicit", "compiled(lambda a: a.sin()[0].item(), backend='aot_eager')(x)")
line(
    "implicit", "compiled(lambda a: a * a.int()[0].item(), backend='aot_eager', fullgraph=True)(x)"
)
line("implicit", "compiled(torch.Tensor.tolist, backend='eager')(x)")
line("implicit", "compiled(torch.sin, backend=lambda graph, data: data[0].tolist() and graph)(x)")
line("implicit", "torch.compiler.disable(torch.Tensor.tolist)(x)")
line("explicit", "torch.compiler.disable(torch.Tensor.cpu)(x)")

__all__ = ["FlopCounterMode"]
show(judge_all())
