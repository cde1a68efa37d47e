// The versions that glibc gives to posix_spawn and posix_spawnp. exports.map defines them too.
#pragma once

#if defined(__x86_64__)
#define GUARD_SPAWN_VERSION "GLIBC_2.15"
#define GUARD_OLD_SPAWN_VERSION "GLIBC_2.2.5"
#else
#define GUARD_SPAWN_VERSION "GLIBC_2.17"
#endif
