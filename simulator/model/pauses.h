#pragma once

// Has each thread call `pause` just before and just after every driver call, with no lock held, so
// that a test can choose how threads interleave. Null turns it off.
extern "C" [[gnu::visibility("default")]] void cudasim_pause_with(void (*pause)());
