// A stand-in for the CUDA driver, which runs the real kernel source on the host. Never shipped.
#pragma once

#include <cstddef>

namespace standin {

struct index {
    unsigned x;
};

struct kernel {
    const char *name;
    void (*run)(const void *arguments);
    size_t argument_bytes;
};

// threads.cpp: a fiber for each CUDA thread.
extern index thread, block, block_size, grid_size;
void run_grid(const kernel &kernel, const void *arguments, unsigned blocks, unsigned threads);
void barrier();
unsigned long long exchange(unsigned long long bits, unsigned source_lane);

// kernels.cpp, once for each type.
int add_kernel(kernel kernel);
const kernel *find_kernel(const char *name);

[[noreturn]] void die(const char *why);

} // namespace standin
