/* The macros and headers that a C compiler brings with it. Their values are those of the compiler
 * that built us, which is for the same machine. */
#include "lang/c/headers.h"

#define TEXT(...) #__VA_ARGS__
#define SAME(name) "#define " #name " " TEXT(name) "\n"

/* clang-format off */
const char c_predefined_macros[] =
    /* Without __GNUC__, glibc defines attributes away, `packed` among them. */
    "#define __GNUC__ 12\n"
    "#define __GNUC_MINOR__ 0\n"
    "#define __GNUC_PATCHLEVEL__ 0\n"
    "#define __GNUC_STDC_INLINE__ 1\n"
    "#define __NO_INLINE__ 1\n"
    "#define __STDC__ 1\n"
    "#define __STDC_HOSTED__ 1\n"
    "#define __STDC_VERSION__ 201710L\n"
    "#define __USER_LABEL_PREFIX__\n"
    "#define __has_attribute(name) 1\n"
    "#define __has_builtin(name) 0\n"
    "#define __has_extension(name) 0\n"
    "#define __has_feature(name) 0\n"
#ifdef __x86_64__
    SAME(__x86_64__) SAME(__x86_64) SAME(__amd64__) "#define __TARGET_ARCH_x86 1\n"
#endif
#ifdef __aarch64__
    SAME(__aarch64__) SAME(__AARCH64EL__) "#define __TARGET_ARCH_arm64 1\n"
#endif
#ifdef __CHAR_UNSIGNED__
    SAME(__CHAR_UNSIGNED__)
#endif
    SAME(__linux__) SAME(__unix__) SAME(__ELF__) SAME(__LP64__) SAME(_LP64) SAME(__CHAR_BIT__)
    SAME(__BYTE_ORDER__) SAME(__ORDER_LITTLE_ENDIAN__) SAME(__ORDER_BIG_ENDIAN__)
    SAME(__SIZEOF_SHORT__) SAME(__SIZEOF_INT__) SAME(__SIZEOF_LONG__) SAME(__SIZEOF_LONG_LONG__)
    SAME(__SIZEOF_POINTER__) SAME(__SIZEOF_SIZE_T__) SAME(__SIZEOF_INT128__)
    SAME(__SCHAR_MAX__) SAME(__SHRT_MAX__) SAME(__INT_MAX__) SAME(__LONG_MAX__)
    SAME(__LONG_LONG_MAX__) SAME(__SIZE_MAX__) SAME(__WCHAR_MAX__) SAME(__FLT_EVAL_METHOD__)
    SAME(__SIZE_TYPE__) SAME(__PTRDIFF_TYPE__) SAME(__WCHAR_TYPE__) SAME(__WINT_TYPE__)
    SAME(__INTPTR_TYPE__) SAME(__UINTPTR_TYPE__) SAME(__INTMAX_TYPE__) SAME(__UINTMAX_TYPE__)
    SAME(__INT8_TYPE__) SAME(__INT16_TYPE__) SAME(__INT32_TYPE__) SAME(__INT64_TYPE__)
    SAME(__UINT8_TYPE__) SAME(__UINT16_TYPE__) SAME(__UINT32_TYPE__) SAME(__UINT64_TYPE__);

/* The parser knows the names of the integer types, such as size_t and uint8_t, by itself. */
static const struct {
    const char *name;
    const char *text;
} headers[] = {
    {"stddef.h",
     "#ifndef offsetof\n"
     "#define offsetof(type, member) __builtin_offsetof(type, member)\n"
     "#define NULL ((void *)0)\n"
     "typedef __WCHAR_TYPE__ wchar_t;\n"
     "typedef struct { long long integer; long double real; } max_align_t;\n"
     "#endif\n"},
    {"stdbool.h",
     "#define true 1\n"
     "#define false 0\n"},
    {"stdalign.h",
     "#define alignas _Alignas\n"
     "#define alignof _Alignof\n"},
    {"stdarg.h",
     "#ifndef __GNUC_VA_LIST\n"
     "#define __GNUC_VA_LIST\n"
#ifdef __x86_64__
     "typedef struct { unsigned gp_offset, fp_offset; void *overflow_arg_area, *reg_save_area; }\n"
     "    __gnuc_va_list[1];\n"
#else
     "typedef struct { void *stack, *gr_top, *vr_top; int gr_offs, vr_offs; } __gnuc_va_list;\n"
#endif
     "typedef __gnuc_va_list va_list, __builtin_va_list;\n"
     "#endif\n"},
    {"stdint.h",
     "#if __has_include_next(<stdint.h>)\n"
     "#include_next <stdint.h>\n"
     "#else\n"
     "#define INT8_MIN (-128)\n"
     "#define INT8_MAX 127\n"
     "#define UINT8_MAX 255\n"
     "#define INT16_MIN (-32768)\n"
     "#define INT16_MAX 32767\n"
     "#define UINT16_MAX 65535\n"
     "#define INT32_MIN (-__INT_MAX__ - 1)\n"
     "#define INT32_MAX __INT_MAX__\n"
     "#define UINT32_MAX 4294967295U\n"
     "#define INT64_MIN (-__LONG_MAX__ - 1)\n"
     "#define INT64_MAX __LONG_MAX__\n"
     "#define UINT64_MAX (~0UL)\n"
     "#define SIZE_MAX (~0UL)\n"
     "#endif\n"},
    {"limits.h",
     "#define _GCC_LIMITS_H_\n"
     "#if __has_include_next(<limits.h>)\n"
     "#include_next <limits.h>\n"
     "#endif\n"
     "#define CHAR_BIT 8\n"
     "#define SCHAR_MIN (-128)\n"
     "#define SCHAR_MAX 127\n"
     "#define UCHAR_MAX 255\n"
#ifdef __CHAR_UNSIGNED__
     "#define CHAR_MIN 0\n"
     "#define CHAR_MAX 255\n"
#else
     "#define CHAR_MIN (-128)\n"
     "#define CHAR_MAX 127\n"
#endif
     "#define SHRT_MIN (-32768)\n"
     "#define SHRT_MAX 32767\n"
     "#define USHRT_MAX 65535\n"
     "#define INT_MIN (-INT_MAX - 1)\n"
     "#define INT_MAX __INT_MAX__\n"
     "#define UINT_MAX 4294967295U\n"
     "#define LONG_MIN (-LONG_MAX - 1)\n"
     "#define LONG_MAX __LONG_MAX__\n"
     "#define ULONG_MAX (~0UL)\n"
     "#define LLONG_MIN (-LLONG_MAX - 1)\n"
     "#define LLONG_MAX __LONG_LONG_MAX__\n"
     "#define ULLONG_MAX (~0ULL)\n"},
};
/* clang-format on */

const char *c_builtin_header(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (!strcmp(headers[i].name, name))
            return headers[i].text;
    return NULL;
}
