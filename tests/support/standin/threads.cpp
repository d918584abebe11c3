// Blocks run one after another. Within a block, each warp runs as far ahead as the barriers let
// it, forwards or backwards through the warps, over shared memory that starts as NaN: so a missing
// barrier gives a wrong answer.
#include "standin.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <list>
#include <ucontext.h>

extern char __start_standin_shared[], __stop_standin_shared[];

namespace standin {

index thread, block, block_size, grid_size;

namespace {

enum { WARP = 32, MOST_THREADS = 1024, STACK = 64 << 10 };
enum state { RUNNABLE, SHUFFLING, AT_BARRIER, DONE };

struct fiber {
    void *resume_point[5];
    ucontext_t first_entry;
    bool started;
    state now;
    unsigned long long offered, received;
    unsigned source;
};

fiber fibers[MOST_THREADS];
void *scheduler[5];
const kernel *running;
const void *running_arguments;
unsigned blocks_run;

// swapcontext makes a system call each time; these do not.
[[noreturn]] __attribute__((noinline)) void jump(void **to)
{
    __builtin_longjmp(to, 1);
}

__attribute__((noinline)) void pause(state now)
{
    fibers[thread.x].now = now;
    if (!__builtin_setjmp(fibers[thread.x].resume_point))
        jump(scheduler);
}

void live()
{
    for (;;) {
        running->run(running_arguments);
        pause(DONE);
    }
}

__attribute__((noinline)) void resume(unsigned which)
{
    thread.x = which;
    if (__builtin_setjmp(scheduler))
        return;
    fiber &f = fibers[thread.x];
    if (f.started)
        jump(f.resume_point);
    f.started = true;
    getcontext(&f.first_entry);
    f.first_entry.uc_stack = {malloc(STACK), 0, STACK};
    makecontext(&f.first_entry, live, 0);
    setcontext(&f.first_entry);
}

void run_warp(unsigned first, bool backwards)
{
    for (;;) {
        unsigned shuffling = 0;
        for (unsigned k = 0; k < WARP; k++) {
            unsigned which = first + (backwards ? WARP - 1 - k : k);
            if (fibers[which].now != DONE)
                resume(which);
            shuffling += fibers[which].now == SHUFFLING;
        }
        if (shuffling == 0)
            return;
        if (shuffling < WARP)
            die("part of a warp is missing from a shuffle");
        for (unsigned k = first; k < first + WARP; k++)
            fibers[k].received = fibers[first + fibers[k].source].offered;
    }
}

void run_block(bool backwards)
{
    unsigned threads = block_size.x;
    for (char *byte = __start_standin_shared; byte < __stop_standin_shared; byte++)
        *(volatile char *)byte = -1;
    for (unsigned k = 0; k < threads; k++)
        fibers[k].now = RUNNABLE;
    for (unsigned waiting = threads; waiting > 0;) {
        for (unsigned first = 0; first < threads; first += WARP)
            run_warp(backwards ? threads - WARP - first : first, backwards);
        waiting = 0;
        for (unsigned k = 0; k < threads; k++)
            waiting += fibers[k].now == AT_BARRIER;
        if (waiting > 0 && waiting < threads)
            die("part of a block is missing from a barrier");
    }
}

std::list<kernel> &kernels()
{
    static std::list<kernel> all;
    return all;
}

bool coin()
{
    return (++blocks_run * 2654435761U) >> 31;
}

} // namespace

void run_grid(const kernel &kernel, const void *arguments, unsigned blocks, unsigned threads)
{
    if (threads % WARP || threads > MOST_THREADS)
        die("a block must be whole warps");
    running = &kernel, running_arguments = arguments;
    grid_size.x = blocks, block_size.x = threads;
    bool last_block_first = coin();
    for (unsigned k = 0; k < blocks; k++) {
        block.x = last_block_first ? blocks - 1 - k : k;
        run_block(coin());
    }
}

void barrier()
{
    pause(AT_BARRIER);
}

unsigned long long exchange(unsigned long long bits, unsigned source_lane)
{
    fibers[thread.x].offered = bits;
    fibers[thread.x].source = source_lane;
    pause(SHUFFLING);
    return fibers[thread.x].received;
}

int add_kernel(kernel kernel)
{
    kernels().push_back(kernel);
    return 0;
}

const kernel *find_kernel(const char *name)
{
    for (const kernel &candidate : kernels())
        if (!strcmp(candidate.name, name))
            return &candidate;
    return nullptr;
}

void die(const char *why)
{
    fprintf(stderr, "CUDA stand-in: %s\n", why);
    abort();
}

} // namespace standin
