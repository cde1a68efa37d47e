// An empty library under a name without its version, such as libcuda.so. It needs the simulator's
// library, in which dlsym therefore finds every function. A wheel cannot hold a link.
typedef int nothing;
