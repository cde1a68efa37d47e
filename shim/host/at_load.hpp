#pragma once

// For what runs in every process. Each page that it touches costs a fault, so it lies together.
#define GUARD_AT_LOAD [[gnu::section(".text.startup")]]
