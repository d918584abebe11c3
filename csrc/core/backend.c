#include "core/backend.h"

#include "core/memory.h"

void *pk_backend_copy(pk_context *context, const void *host, int64_t bytes)
{
    void *block = pk_backend_alloc(context, bytes, 1);
    if (bytes > 0)
        context->backend->upload(context, block, host, bytes);
    return block;
}

void *pk_backend_adopt(pk_context *context, void *host_block, int64_t bytes)
{
    if (pk_on_host(context))
        return host_block;
    void *block = pk_backend_copy(context, host_block, bytes);
    pk_free(host_block);
    return block;
}
