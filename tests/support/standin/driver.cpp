// The driver's calls. Device memory ends at a guard page, starts as NaN, and can be read only
// while queued work runs; and nothing queued runs until the host waits for it.
//
// STANDIN_DEVICES and STANDIN_VERSION set what it reports. Tests read and write `standin_state`.
#include "standin.h"

#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <sys/mman.h>
#include <unistd.h>
#include <vector>

typedef unsigned long long address;
enum {
    OK,
    INVALID_VALUE,
    OUT_OF_MEMORY,
    NO_DEVICE = 100,
    INVALID_IMAGE = 200,
    NO_CONTEXT,
    NOT_FOUND = 500,
    UNKNOWN = 999
};

extern "C" {
struct {
    long long launches, waits, allocations, copied_bytes, live_bytes, pinned_blocks, last_device;
    long long memory_limit = 1LL << 32;
    long long calls_to_failure = -1; // then one call fails
    long long skip_waits;            // a planted fault: the host runs on ahead of its stream
} standin_state;
}

namespace {

struct allocation {
    char *pages;
    size_t length, bytes;
    int device;
};

struct stream {
    std::deque<std::function<void()>> queue;
    size_t done = 0;
};

struct event {
    stream *on = nullptr;
    size_t position = 0;
};

std::recursive_mutex mutex;
auto &allocations = *new std::map<address, allocation>;
auto &streams = *new std::map<void *, stream>; // 0, 1 and 2 are the default; others never block it
thread_local std::vector<int> contexts;
auto &state = standin_state;

int setting(const char *name, int otherwise)
{
    return getenv(name) ? atoi(getenv(name)) : otherwise;
}

stream &stream_of(void *handle)
{
    return streams[(address)handle <= 2 ? nullptr : handle];
}

// The allocation that holds these bytes.
const std::pair<const address, allocation> *holder(address at, size_t bytes)
{
    auto after = allocations.upper_bound(at);
    if (after == allocations.begin())
        return nullptr;
    auto &found = *--after;
    return at + bytes <= found.first + found.second.bytes ? &found : nullptr;
}

struct device_access {
    static void protect(int protection)
    {
        for (auto &[at, block] : allocations)
            mprotect(block.pages, block.length, protection);
    }
    device_access()
    {
        protect(PROT_READ | PROT_WRITE);
    }
    ~device_access()
    {
        protect(PROT_NONE);
    }
};

void drain(stream &s, size_t position)
{
    while (s.done < position && !s.queue.empty()) {
        auto work = std::move(s.queue.front());
        s.queue.pop_front();
        s.done++;
        work();
    }
}

int host_waits(
    stream &s, size_t position, const std::function<void()> &then = [] {})
{
    device_access access;
    state.waits++;
    drain(s, position);
    then();
    return OK;
}

int blocking_copy(void *to, const void *from, address on_device, size_t bytes)
{
    if (!holder(on_device, bytes))
        return INVALID_VALUE;
    state.copied_bytes += bytes;
    return host_waits(stream_of(nullptr), -1, [&] { memcpy(to, from, bytes); });
}

int wait_for_all()
{
    return host_waits(stream_of(nullptr), -1, [] {
        for (auto &[handle, s] : streams)
            drain(s, -1);
    });
}

template <typename item> int give(item *to, item value)
{
    *to = value;
    return OK;
}

} // namespace

#define ANY_CONTEXT                                                                                \
    std::lock_guard<std::recursive_mutex> lock(mutex);                                             \
    if (state.calls_to_failure >= 0 && state.calls_to_failure-- == 0)                              \
    return UNKNOWN
#define IN_CONTEXT                                                                                 \
    ANY_CONTEXT;                                                                                   \
    if (contexts.empty())                                                                          \
    return NO_CONTEXT

extern "C" {

int cuInit(unsigned)
{
    ANY_CONTEXT;
    return setting("STANDIN_DEVICES", 1) ? OK : NO_DEVICE;
}

int cuDriverGetVersion(int *version)
{
    ANY_CONTEXT;
    return give(version, setting("STANDIN_VERSION", 13000));
}

int cuGetErrorString(int status, const char **text)
{
    return give(text, status == OUT_OF_MEMORY ? "out of memory" : "refused by the stand-in");
}

int cuDeviceGetCount(int *count)
{
    ANY_CONTEXT;
    return give(count, setting("STANDIN_DEVICES", 1));
}

int cuDeviceGet(int *device, int ordinal)
{
    ANY_CONTEXT;
    return ordinal < setting("STANDIN_DEVICES", 1) ? give(device, ordinal) : INVALID_VALUE;
}

int cuDeviceGetName(char *name, int size, int)
{
    ANY_CONTEXT;
    strncpy(name, "stand-in", size);
    return OK;
}

// Three multiprocessors, so that grids stride and sums have several blocks; sm_80.
int cuDeviceGetAttribute(int *value, int attribute, int)
{
    ANY_CONTEXT;
    return give(value, attribute == 16 ? 3 : attribute == 75 ? 8 : 0);
}

int cuDeviceTotalMem_v2(size_t *bytes, int)
{
    ANY_CONTEXT;
    return give(bytes, (size_t)1 << 30);
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    ANY_CONTEXT;
    return give(context, (void *)(address)(device + 1));
}

int cuCtxPushCurrent_v2(void *context)
{
    ANY_CONTEXT;
    contexts.push_back((int)(address)context - 1);
    return OK;
}

int cuCtxPopCurrent_v2(void **context)
{
    if (contexts.empty())
        return NO_CONTEXT;
    *context = (void *)(address)(contexts.back() + 1);
    contexts.pop_back();
    ANY_CONTEXT;
    return OK;
}

int cuCtxSynchronize()
{
    IN_CONTEXT;
    return wait_for_all();
}

// The image is NVRTC's real cubin. It must name each kernel that is asked for.
int cuModuleLoadData(void **module, const void *image)
{
    IN_CONTEXT;
    if (memcmp(image, "\177ELF", 4))
        return INVALID_IMAGE;
    size_t section_table;
    memcpy(&section_table, (const char *)image + 0x28, sizeof section_table);
    return give(module, (void *)new std::vector<char>((const char *)image,
                                                      (const char *)image + section_table));
}

int cuModuleGetFunction(void **function, void *module, const char *name)
{
    IN_CONTEXT;
    auto &image = *(std::vector<char> *)module;
    *function = (void *)standin::find_kernel(name);
    return *function && memmem(image.data(), image.size(), name, strlen(name) + 1) ? OK : NOT_FOUND;
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, void *, int, size_t)
{
    IN_CONTEXT;
    return give(blocks, 1);
}

int cuLaunchKernel(void *function, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned,
                   unsigned, unsigned, void *handle, void **parameters, void **)
{
    IN_CONTEXT;
    if (blocks == 0 || threads == 0)
        return INVALID_VALUE;
    auto *kernel = (const standin::kernel *)function;
    std::vector<char> arguments((char *)*parameters, (char *)*parameters + kernel->argument_bytes);
    stream_of(handle).queue.push_back(
        [=] { standin::run_grid(*kernel, arguments.data(), blocks, threads); });
    state.launches++;
    state.last_device = contexts.back();
    return OK;
}

int cuMemAlloc_v2(address *at, size_t bytes)
{
    IN_CONTEXT;
    if (bytes == 0)
        return INVALID_VALUE;
    if (state.live_bytes + (long long)bytes > state.memory_limit)
        return OUT_OF_MEMORY;
    size_t page = getpagesize(), length = (bytes + page - 1) / page * page;
    char *pages = (char *)mmap(nullptr, length + page, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return OUT_OF_MEMORY;
    memset(pages, -1, length);
    mprotect(pages, length + page, PROT_NONE);
    *at = (address)(pages + length - bytes);
    allocations[*at] = {pages, length, bytes, contexts.back()};
    state.allocations++;
    state.live_bytes += bytes;
    return OK;
}

int cuMemFree_v2(address at)
{
    IN_CONTEXT;
    if (!allocations.count(at))
        standin::die("freed what is not allocated");
    wait_for_all();
    munmap(allocations[at].pages, allocations[at].length + getpagesize());
    state.live_bytes -= allocations[at].bytes;
    allocations.erase(at);
    return OK;
}

int cuMemGetAddressRange_v2(address *base, size_t *bytes, address at)
{
    IN_CONTEXT;
    auto *found = holder(at, 1);
    return found ? (*base = found->first, give(bytes, found->second.bytes)) : NOT_FOUND;
}

int cuMemHostAlloc(void **block, size_t bytes, unsigned)
{
    IN_CONTEXT;
    state.pinned_blocks++;
    return give(block, memset(malloc(bytes), -1, bytes));
}

int cuMemFreeHost(void *block)
{
    IN_CONTEXT;
    state.pinned_blocks--;
    free(block);
    return OK;
}

int cuPointerGetAttribute(void *value, int, address at)
{
    ANY_CONTEXT;
    auto *found = holder(at, 1);
    return found ? give((int *)value, found->second.device) : INVALID_VALUE;
}

int cuMemcpyHtoD_v2(address to, const void *from, size_t bytes)
{
    IN_CONTEXT;
    return blocking_copy((void *)to, from, to, bytes);
}

int cuMemcpyDtoH_v2(void *to, address from, size_t bytes)
{
    IN_CONTEXT;
    return blocking_copy(to, (void *)from, from, bytes);
}

int cuMemcpyAsync(address to, address from, size_t bytes, void *handle)
{
    IN_CONTEXT;
    if (!holder(to, bytes) && !holder(from, bytes))
        return INVALID_VALUE;
    state.copied_bytes += bytes;
    stream_of(handle).queue.push_back([=] { memmove((void *)to, (void *)from, bytes); });
    return OK;
}

int cuStreamSynchronize(void *handle)
{
    IN_CONTEXT;
    return state.skip_waits ? OK : host_waits(stream_of(handle), -1);
}

int cuStreamWaitEvent(void *handle, void *awaited, unsigned)
{
    IN_CONTEXT;
    event e = *(event *)awaited;
    stream_of(handle).queue.push_back([=] { drain(*e.on, e.position); });
    return OK;
}

int cuEventCreate(void **created, unsigned)
{
    IN_CONTEXT;
    return give(created, (void *)new event);
}

int cuEventDestroy_v2(void *e)
{
    IN_CONTEXT;
    delete (event *)e;
    return OK;
}

int cuEventRecord(void *e, void *handle)
{
    IN_CONTEXT;
    stream &s = stream_of(handle);
    return give((event *)e, {&s, s.done + s.queue.size()});
}

int cuEventSynchronize(void *e)
{
    IN_CONTEXT;
    return host_waits(*((event *)e)->on, ((event *)e)->position);
}
}
