// Allocates three times. Like every Go program, it ends without running C's exit handlers.
package main

// #cgo LDFLAGS: -lcuda
// #include <stddef.h>
// int cuInit(unsigned), cuDevicePrimaryCtxRetain(void**, int), cuCtxSetCurrent(void*);
// int cuMemAlloc_v2(void**, size_t);
// static int allocate(void) {
//   void *context, *address;
//   return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
//          cuMemAlloc_v2(&address, 4);
// }
import "C"

func main() {
	for turn := 0; turn < 3; turn++ {
		if C.allocate() != 0 {
			panic("no allocation")
		}
	}
}
