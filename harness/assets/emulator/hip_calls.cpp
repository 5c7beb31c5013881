// Stands where libamdhip64 would, and hands every call to the emulator in the worker.
//
// HIP_CALLS lists the names. Each argument of each call that is modelled travels as integer words,
// so one signature serves them all, and the words that a call lacks are never looked at.
#include <stdint.h>
#include <stdlib.h>

using Word = uint64_t;
using Handler = Word (*)(const char *name, const Word *arguments);

static Handler handler;

#pragma GCC visibility push(default)
extern "C" {

// Calling into libc also gives this library a table of symbol versions. Without one, glibc refuses
// it as the source of HIP's versioned symbols.
void harness_connect(Handler to) {
  if (to == nullptr) abort();
  handler = to;
}

#define CALL(name)                                                                            \
  Word name(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j) { \
    const Word arguments[] = {a, b, c, d, e, f, g, h, i, j};                                  \
    return handler(#name, arguments);                                                         \
  }
HIP_CALLS

}  // extern "C"
#pragma GCC visibility pop
