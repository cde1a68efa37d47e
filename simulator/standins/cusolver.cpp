// cuSOLVER's dense routines. Each is one launch on the handle's stream, and asks for the smallest
// workspace. None writes its status on the device, which a framework's hooks then read as success.
#include "common/library.h"

using namespace standin;

namespace {

// Values of cusolverStatus_t.
constexpr int kNotInitialized = 1;
constexpr int kNoHandle = kNotInitialized;
constexpr int kInvalidValue = 3;
constexpr int kExecutionFailed = 6;

struct Handle {
  CUstream stream = nullptr;
};

}  // namespace

STARTS(cusolverDnCreate)
DESTROYS(cusolverDnDestroy, Handle)
SETS(cusolverDnSetStream, stream)
GETS(cusolverDnGetStream, stream)

#define OPTIONS(name) \
  CREATES(cusolverDnCreate##name, Opaque) DESTROYS(cusolverDnDestroy##name, Opaque)

OPTIONS(Params)
OPTIONS(GesvdjInfo)
OPTIONS(SyevjInfo)
IGNORED(cusolverDnSetAdvOptions)
IGNORED(cusolverDnSetDeterministicMode)
IGNORED(cusolverDnSetMathMode)
IGNORED(cusolverDnXgesvdjSetMaxSweeps)
IGNORED(cusolverDnXgesvdjSetSortEig)
IGNORED(cusolverDnXgesvdjSetTolerance)
IGNORED(cusolverDnXsyevjSetMaxSweeps)
IGNORED(cusolverDnXsyevjSetSortEig)
IGNORED(cusolverDnXsyevjSetTolerance)

#define DENSE(name) ROUTINE(cusolverDn##name)

// The routine has a query whose parameter at `place` receives the length of the workspace.
#define WITH_WORKSPACE(name, place)                                      \
  DENSE(name)                                                            \
  STANDIN cusolverDn##name##_bufferSize(UNUSED_##place, int* elements) { \
    return answer(elements, 1, kInvalidValue);                           \
  }

// The same for a routine that takes any type, and has a workspace on each side.
#define GENERIC(name, place)                                                                  \
  DENSE(name)                                                                                 \
  STANDIN cusolverDn##name##_bufferSize(UNUSED_##place, size_t* on_device, size_t* on_host) { \
    return answer(on_device, 8, kInvalidValue) | answer(on_host, 0, kInvalidValue);           \
  }

#define IN_EACH_PRECISION(name) DENSE(S##name) DENSE(D##name) DENSE(C##name) DENSE(Z##name)
#define REAL_AND_COMPLEX(real, complex, place) \
  WITH_WORKSPACE(S##real, place)               \
  WITH_WORKSPACE(D##real, place)               \
  WITH_WORKSPACE(C##complex, place) WITH_WORKSPACE(Z##complex, place)
#define SAME_IN_BOTH(name, place) REAL_AND_COMPLEX(name, name, place)

IN_EACH_PRECISION(getrs)
IN_EACH_PRECISION(potrfBatched)
IN_EACH_PRECISION(potrs)
IN_EACH_PRECISION(potrsBatched)
SAME_IN_BOTH(geqrf, 5)
SAME_IN_BOTH(gesvd, 3)
SAME_IN_BOTH(gesvdaStridedBatched, 16)
SAME_IN_BOTH(gesvdj, 12)
SAME_IN_BOTH(gesvdjBatched, 11)
SAME_IN_BOTH(getrf, 5)
SAME_IN_BOTH(potrf, 5)
SAME_IN_BOTH(potri, 5)
SAME_IN_BOTH(sytrf, 4)
REAL_AND_COMPLEX(orgqr, ungqr, 7)
REAL_AND_COMPLEX(ormqr, unmqr, 11)
REAL_AND_COMPLEX(syevd, heevd, 7)
REAL_AND_COMPLEX(syevj, heevj, 7)
REAL_AND_COMPLEX(syevjBatched, heevjBatched, 7)
REAL_AND_COMPLEX(sytrd, hetrd, 8)
DENSE(Xgetrs)
DENSE(Xpotrs)
GENERIC(Xgeev, 17)
GENERIC(Xgeqrf, 10)
GENERIC(Xgesvd, 18)
GENERIC(Xgesvdp, 18)
GENERIC(Xgetrf, 8)
GENERIC(Xpolar, 12)
GENERIC(Xpotrf, 8)
GENERIC(XsyevBatched, 11)
GENERIC(Xsyevd, 11)
GENERIC(Xsytrs, 11)
GENERIC(Xtrtri, 7)
