#pragma once

// A preloaded library's thread-local data lies at a fixed offset, so one instruction reads it.
#define GUARD_THREAD_LOCAL [[gnu::tls_model("initial-exec")]] constinit thread_local
