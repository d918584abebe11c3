// Compiles only if our driver.h agrees with the toolkit's cuda.h. See check_declarations.py.
#include "driver.h"

#include <cuda.h>
#include <string_view>
#include <type_traits>

// A type as we may declare it: an enum as int, and a handle as a void pointer.
template <typename type> struct plain {
    using is = std::conditional_t<std::is_enum_v<type>, int,
                                  std::conditional_t<std::is_class_v<type>, void, type>>;
    static_assert(sizeof(std::conditional_t<std::is_enum_v<type>, type, int>) == sizeof(int));
};

template <typename type> struct plain<type *> {
    using is = typename plain<type>::is *;
};

template <typename result, typename... parameters> struct plain<result(parameters...)> {
    using is = typename plain<result>::is(typename plain<parameters>::is...);
};

#define SAME_TYPE(name, symbol, parameters)                                                        \
    static_assert(std::is_same_v<plain<decltype(symbol)>::is, int parameters>, #symbol);
PK_CUDA_CALLS(SAME_TYPE)

// cuda.h renames a call to its current version with a macro.
#define QUOTE(symbol) #symbol
#define SAME_NAME(call, ours) static_assert(std::string_view(QUOTE(call)) == ours, ours);
#include "names.h"

#define SAME_VALUE(ours, theirs) static_assert(int(ours) == int(theirs), #ours)
SAME_VALUE(CU_OK, CUDA_SUCCESS);
SAME_VALUE(CU_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY);
SAME_VALUE(CU_NO_DEVICE, CUDA_ERROR_NO_DEVICE);
SAME_VALUE(CU_MULTIPROCESSORS, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
SAME_VALUE(CU_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
SAME_VALUE(CU_CAPABILITY_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
SAME_VALUE(CU_POINTER_DEVICE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
SAME_VALUE(CU_EVENT_UNTIMED, CU_EVENT_DISABLE_TIMING);
