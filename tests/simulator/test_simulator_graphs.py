from simulator.simulated import (
    CAPTURE_INVALIDATED,
    CAPTURE_UNSUPPORTED,
    GIB,
    INVALID_VALUE,
    MIB,
    NOT_SUPPORTED,
    OUT_OF_MEMORY,
    copy_3d,
    on_device,
    simulated,
    words,
)

MEMCPY_NODE, CHILD_NODE, ALLOC_NODE, FREE_NODE = 1, 4, 10, 11
AUTO_FREE = 1
USED, RESERVED = 0, 2


def capture(cuda, work):
    stream = cuda.stream()
    cuda.cuStreamBeginCapture_v2(stream, 0)
    made = work(stream)
    return cuda.get("cuStreamEndCapture", stream, at=1), made


def nodes_of(cuda, graph):
    count = cuda.get("cuGraphGetNodes", graph, None, at=2)
    nodes = words(*[0] * count)
    cuda.cuGraphGetNodes(graph, nodes, words(count))
    return list(nodes)


def types_in(cuda, graph):
    return [cuda.get("cuGraphNodeGetType", node, at=1) for node in nodes_of(cuda, graph)]


def instantiate(cuda, graph, flags=0):
    return cuda.get("cuGraphInstantiateWithFlags", graph, flags)


@simulated()
def test_a_captured_copy_happens_at_each_launch_and_not_before(cuda):
    cuda.start()
    source, target = cuda.upload(b"one"), cuda.upload(b"...")
    graph, _ = capture(cuda, lambda stream: cuda.cuMemcpyAsync(target, source, 3, stream))
    assert types_in(cuda, graph) == [MEMCPY_NODE]
    executable = instantiate(cuda, graph)
    cuda.cuGraphDestroy(graph)
    assert cuda.download(target, 3) == b"..."
    for data in (b"one", b"two"):
        cuda.cuMemcpyHtoD_v2(source, data, 3)
        cuda.cuGraphLaunch(executable, None)
        assert cuda.download(target, 3) == data


@simulated()
def test_an_unsafe_call_invalidates_the_capture(cuda):
    cuda.start()
    stream = cuda.stream()
    cuda.cuStreamBeginCapture_v2(stream, 0)
    assert cuda.result("cuMemAlloc_v2", words(0), 8) == CAPTURE_UNSUPPORTED
    assert cuda.result("cuStreamEndCapture", stream, words(0)) == CAPTURE_INVALIDATED
    assert cuda.held() == 0


@simulated()
def test_nodes_run_in_the_order_of_their_edges_in_children_and_clones(cuda):
    context = cuda.start()
    first, second, third = cuda.upload(b"go"), cuda.allocate(2), cuda.allocate(2)
    child, parent = cuda.get("cuGraphCreate", 0), cuda.get("cuGraphCreate", 0)
    late = cuda.get("cuGraphAddMemcpyNode", child, None, 0, copy_3d(third, second, 2), context)
    early = cuda.get("cuGraphAddMemcpyNode", child, None, 0, copy_3d(second, first, 2), context)
    cuda.cuGraphAddDependencies(child, words(early), words(late), 1)
    node = cuda.get("cuGraphAddChildGraphNode", parent, None, 0, child)
    cuda.cuGraphDestroy(child)

    clone = cuda.get("cuGraphClone", parent)
    twin = cuda.get("cuGraphNodeFindInClone", node, clone)
    cuda.cuGraphDestroy(parent)
    inner = cuda.get("cuGraphChildGraphNodeGetGraph", twin, at=1)
    assert (types_in(cuda, clone), types_in(cuda, inner)) == ([CHILD_NODE], [MEMCPY_NODE] * 2)
    cuda.cuGraphLaunch(instantiate(cuda, clone), None)
    assert cuda.download(third, 2) == b"go"


@simulated()
def test_changing_an_executables_node_leaves_the_graph_alone(cuda):
    context = cuda.start()
    old, new, target = cuda.upload(b"old"), cuda.upload(b"new"), cuda.allocate(3)
    graph = cuda.get("cuGraphCreate", 0)
    node = cuda.get("cuGraphAddMemcpyNode", graph, None, 0, copy_3d(target, old, 3), context)
    executable = instantiate(cuda, graph)
    cuda.cuGraphExecMemcpyNodeSetParams(executable, node, copy_3d(target, new, 3), context)
    cuda.cuGraphLaunch(executable, None)
    assert cuda.download(target, 3) == b"new"
    cuda.cuGraphExecUpdate_v2(executable, graph, words(0, 0, 0))
    cuda.cuGraphLaunch(executable, None)
    assert cuda.download(target, 3) == b"old"


@simulated()
def test_graph_memory_is_taken_at_upload_and_kept_until_a_trim(cuda):
    def use_twice(stream):
        for _ in range(2):
            cuda.cuMemFreeAsync(cuda.get("cuMemAllocAsync", GIB, stream), stream)

    cuda.start()
    graph, _ = capture(cuda, use_twice)
    assert types_in(cuda, graph) == [ALLOC_NODE, FREE_NODE] * 2
    executable = instantiate(cuda, graph)
    assert cuda.held() == 0
    cuda.cuGraphUpload(executable, None)
    assert cuda.held() == GIB
    cuda.cuGraphLaunch(executable, None)
    cuda.cuCtxSynchronize()
    assert cuda.held() == cuda.get("cuDeviceGetGraphMemAttribute", 0, RESERVED, at=2) == GIB
    cuda.cuDeviceGraphMemTrim(0)
    assert cuda.held() == 0


@simulated()
def test_an_unfreed_allocation_stops_a_relaunch_unless_it_is_freed_automatically(cuda):
    cuda.start()
    graph, pointer = capture(cuda, lambda stream: cuda.get("cuMemAllocAsync", MIB, stream))
    executable = instantiate(cuda, graph)
    cuda.cuGraphLaunch(executable, None)
    assert cuda.result("cuGraphLaunch", executable, None) == INVALID_VALUE
    cuda.cuGraphExecDestroy(executable)
    cuda.cuMemFree_v2(pointer)

    executable = instantiate(cuda, graph, AUTO_FREE)
    cuda.cuGraphLaunch(executable, None)
    cuda.cuGraphLaunch(executable, None)
    assert cuda.get("cuDeviceGetGraphMemAttribute", 0, USED, at=2) == 32 * MIB


@simulated(CUDASIM_MEMORY=GIB)
def test_a_launch_without_room_does_none_of_its_work(cuda):
    def fill_then_allocate(stream):
        cuda.cuMemsetD8Async(pointer, 1, 1, stream)
        cuda.get("cuMemAllocAsync", GIB, stream)

    cuda.start()
    pointer = cuda.allocate(1)
    graph, _ = capture(cuda, fill_then_allocate)
    assert cuda.result("cuGraphLaunch", instantiate(cuda, graph), None) == OUT_OF_MEMORY
    assert cuda.download(pointer, 1) == b"\0"


@simulated()
def test_a_graph_with_memory_nodes_has_one_executable_and_no_clone(cuda):
    cuda.start()
    graph = cuda.get("cuGraphCreate", 0)
    allocation = words(1, on_device(0), *[0] * 11, MIB, 0)
    node = cuda.get("cuGraphAddMemAllocNode", graph, None, 0, allocation)
    free = ("cuGraphAddMemFreeNode", words(0), graph, words(node), 1)
    assert cuda.result(*free, cuda.allocate(8)) == INVALID_VALUE
    assert [cuda.result(*free, allocation[-1]) for _ in range(2)] == [0, INVALID_VALUE]
    instantiate(cuda, graph)
    assert cuda.result("cuGraphInstantiateWithFlags", words(0), graph, 0) == NOT_SUPPORTED
    assert cuda.result("cuGraphClone", words(0), graph) == NOT_SUPPORTED
