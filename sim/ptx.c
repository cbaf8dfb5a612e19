#include "ptx.h"

#include <string.h>

#include "base/text.h"

#define PUNCTUATION " \t\n,;()[]{}"

enum { LOAD_32, LOAD_64, MOVE, TO_GLOBAL, ADD, MULTIPLY, MULTIPLY_ADD, STORE, RETURN };

/* These are only ever parsed. */
enum { BRANCH = RETURN + 1 };

static const struct {
    const char *name;
    size_t operand_count;
} operations[] = {
    [LOAD_32] = {"ld.param.u32", 2},
    [LOAD_64] = {"ld.param.u64", 2},
    [MOVE] = {"mov.u32", 2},
    [TO_GLOBAL] = {"cvta.to.global.u64", 2},
    [ADD] = {"add.u64", 3},
    [MULTIPLY] = {"mul.wide.u32", 3},
    [MULTIPLY_ADD] = {"mad.lo.u32", 4},
    [STORE] = {"st.global.u32", 2},
    [RETURN] = {"ret", 0},
    [BRANCH] = {"bra", 1},
    {"sub.u32", 3},
    {"setp.ne.u32", 3},
    {"cvt.rn.f32.u32", 2},
    {"add.f32", 3},
    {"fma.rn.f32", 4},
    {"st.global.f32", 2},
};

/* "" at the end. */
static const char *take_word(const char **text, char word[PTX_NAME_SIZE])
{
    *text += strspn(*text, PUNCTUATION);

    size_t length = strcspn(*text, PUNCTUATION);
    text_copy(word, MIN(length + 1, PTX_NAME_SIZE), *text);
    *text += length;
    return word;
}

static bool take_name(const char **text, struct ptx_kernel *kernel, size_t *index)
{
    char word[PTX_NAME_SIZE];

    take_word(text, word);
    for (*index = 0; *index < kernel->name_count; ++*index)
        if (strcmp(kernel->names[*index], word) == 0)
            return true;
    return *word && kernel->name_count < PTX_MAX_NAMES &&
           text_copy(kernel->names[kernel->name_count++], PTX_NAME_SIZE, word);
}

static bool take_directive(const char *directive, const char **text, struct ptx_kernel *kernel)
{
    char word[PTX_NAME_SIZE];
    size_t index;

    if (strcmp(directive, ".visible") == 0)
        return true;
    take_word(text, word);
    if (strcmp(directive, ".param") == 0)
        return take_name(text, kernel, &index) && index == kernel->parameter_count++;
    if (strcmp(directive, ".reg") == 0)
        return *take_word(text, word) == '%';
    if (strcmp(directive, ".entry") == 0)
        return text_copy(kernel->name, sizeof(kernel->name), word);
    if (strcmp(directive, ".target") == 0)
        return (kernel->target = (unsigned)text_number(text_after(word, "sm_") ?: "").value) > 0;
    return strcmp(directive, ".version") == 0 || strcmp(directive, ".address_size") == 0;
}

static bool take_step(const char *name, const char **text, struct ptx_kernel *kernel)
{
    int operation = 0;

    if (*name == '@' || text_ends_with(name, ":")) /* a guard, or a label */
        return true;
    while (operation < (int)COUNT_OF(operations) && strcmp(operations[operation].name, name) != 0)
        operation++;
    kernel->loops |= operation == BRANCH;
    if (operation == (int)COUNT_OF(operations) || kernel->step_count == PTX_MAX_STEPS)
        return false;

    struct ptx_step *step = &kernel->steps[kernel->step_count++];
    step->operation = operation;
    for (size_t i = 0; i < operations[operation].operand_count; i++)
        if (!take_name(text, kernel, &step->operands[i]))
            return false;
    return operation > LOAD_64 || step->operands[1] < kernel->parameter_count;
}

bool ptx_parse(const char *text, struct ptx_kernel *kernel)
{
    for (char word[PTX_NAME_SIZE]; *take_word(&text, word);)
        if (!(*word == '.' ? take_directive : take_step)(word, &text, kernel))
            return false;
    for (size_t i = 0; i < kernel->step_count; i++)
        if (kernel->steps[i].operation > RETURN && !kernel->loops)
            return false;
    return (!kernel->loops || kernel->parameter_count > 0) && kernel->name[0] && kernel->target > 0;
}

bool ptx_run(const struct ptx_kernel *kernel, void **parameters, unsigned thread,
             bool (*store)(uint64_t address, uint32_t value))
{
    uint64_t values[PTX_MAX_NAMES] = {0};

    for (size_t i = 0; i < kernel->name_count; i++)
        values[i] =
            strcmp(kernel->names[i], "%tid.x") == 0 ? thread : strtoull(kernel->names[i], NULL, 0);
    for (const struct ptx_step *step = kernel->steps;
         step < kernel->steps + kernel->step_count && step->operation != RETURN; step++) {
        const size_t *operand = step->operands;
        uint64_t *result = &values[operand[0]], a = values[operand[1]], b = values[operand[2]];

        if (step->operation == LOAD_32)
            *result = *(const uint32_t *)parameters[operand[1]];
        else if (step->operation == LOAD_64)
            *result = *(const uint64_t *)parameters[operand[1]];
        else if (step->operation == ADD)
            *result = a + b;
        else if (step->operation == MULTIPLY)
            *result = a * b;
        else if (step->operation == MULTIPLY_ADD)
            *result = (uint32_t)(a * b + values[operand[3]]);
        else if (step->operation != STORE)
            *result = a;
        else if (!store(*result, (uint32_t)a))
            return false;
    }
    return true;
}
