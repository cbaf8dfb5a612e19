/* This file defines dlsym(), which hands out our wrappers for the driver's functions, and changes
 * no other answer. */
#include "preload/accounts.h"
#include "preload/libdl.h"

/* Look `name` up in the libraries after ours, since a program that probes for CUDA must not find it
 * in us. */
static void *look_past_us(const char *name)
{
    void *found = driver_real_dlsym()(RTLD_NEXT, name);

    if (!found) /* before 2.24, glibc left no message for dlerror() after RTLD_NEXT */
        dlvsym(RTLD_DEFAULT, name, "CUDA");
    return found;
}

/* Answer dlsym() for a name that we wrap.  The answer is our wrapper only if a cap applies. */
static void *look_up_wrapped(void *handle, const char *name)
{
    bool bound = driver_bind(handle);
    void *found = driver_real_dlsym()(handle, name);

    if (driver_is_hollow(driver_find_wrapped(name), found))
        return look_past_us(name);
    if (bound && accounts_apply())
        return driver_wrapper_for(found);
    return found;
}

/* Return the function that is to answer this call of dlsym().  A sanitizer makes such calls before
 * any function that it intercepts may be used, so the first letters are compared by hand. */
__attribute__((used, visibility("hidden"))) lookup_function *choose_lookup(void *handle,
                                                                           const char *name);

lookup_function *choose_lookup(void *handle, const char *name)
{
    bool may_be_cuda = name && name[0] == 'c' && name[1] == 'u';

    if (handle != RTLD_NEXT && may_be_cuda && driver_find_wrapped(name) >= 0)
        return look_up_wrapped;
    return driver_real_dlsym();
}

/* glibc searches on behalf of whoever the return address belongs to.  So dlsym() jumps to the
 * chosen function, and leaves no frame of ours, which C cannot promise. */
#if defined(__x86_64__)
#define JUMP_TO_CHOSEN                                                                             \
    "    .byte 0xf3, 0x0f, 0x1e, 0xfa\n" /* endbr64 */                                             \
    "    sub $24, %rsp\n"                                                                          \
    "    .cfi_adjust_cfa_offset 24\n"                                                              \
    "    mov %rdi, (%rsp)\n"                                                                       \
    "    mov %rsi, 8(%rsp)\n"                                                                      \
    "    call choose_lookup\n"                                                                     \
    "    mov (%rsp), %rdi\n"                                                                       \
    "    mov 8(%rsp), %rsi\n"                                                                      \
    "    add $24, %rsp\n"                                                                          \
    "    .cfi_adjust_cfa_offset -24\n"                                                             \
    "    jmp *%rax\n"
#elif defined(__aarch64__)
#define JUMP_TO_CHOSEN                                                                             \
    "    hint 34\n" /* bti c */                                                                    \
    "    stp x29, x30, [sp, -32]!\n"                                                               \
    "    .cfi_adjust_cfa_offset 32\n"                                                              \
    "    .cfi_rel_offset x30, 8\n"                                                                 \
    "    stp x0, x1, [sp, 16]\n"                                                                   \
    "    bl choose_lookup\n"                                                                       \
    "    mov x16, x0\n"                                                                            \
    "    ldp x0, x1, [sp, 16]\n"                                                                   \
    "    ldp x29, x30, [sp], 32\n"                                                                 \
    "    .cfi_adjust_cfa_offset -32\n"                                                             \
    "    .cfi_restore x30\n"                                                                       \
    "    br x16\n"
#endif

__asm__(".pushsection .text\n"
        ".balign 16\n"
        ".globl first_dlsym, later_dlsym\n"
        ".type first_dlsym, %function\n"
        ".type later_dlsym, %function\n"
        "first_dlsym:\n"
        "later_dlsym:\n"
        "    .cfi_startproc\n" JUMP_TO_CHOSEN "    .cfi_endproc\n"
        ".symver first_dlsym, dlsym@" FIRST_GLIBC "\n"
        ".symver later_dlsym, dlsym@GLIBC_2.34\n"
        ".popsection\n");

/* AddressSanitizer stops a program in which any library comes before its own. */
const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
