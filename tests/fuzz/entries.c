/* libFuzzer's target for the Matrix Market parser. The first bytes choose the form and the room;
 * the rest is the text. Beyond the sanitizers' checks, numbers must be strtod's, a team must find
 * what one thread finds, and the compressed rows must hold the entries. */
#include "io/entries.h"
#include "core/memory.h"
#include "cpu/cpu.h"
#include "io/compress.h"
#include "io/decimal.h"
#include "sparse/builder.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { SETTINGS = 4, TEAM_BYTES = 48 << 10 };

static const pk_backend backend = {.host = &backend, .launch = pk_threads_launch};

/* Wherever a word reads as a number in C's own syntax. */
static void compare_with_strtod(const char *text, const char *end)
{
    for (const char *word = text; word < end; word++) {
        if (word > text && word[-1] != ' ' && word[-1] != '\n')
            continue;
        pk_decimal ours = pk_decimal_read(word, end);
        char *stop;
        double theirs = strtod(word, &stop);
        if (ours.end == stop && theirs == theirs)
            assert(memcmp(&ours.value, &theirs, sizeof theirs) == 0);
        else if (stop > word && stop == word + strspn(word, "0123456789+-.eE"))
            assert(ours.end >= stop);
    }
}

static pk_entries make_room(const pk_entry_form *form, int64_t count)
{
    return (pk_entries){count,
                        {calloc((size_t)count, 4), calloc((size_t)count, 4)},
                        calloc((size_t)(count * form->reals), 8)};
}

static void release(pk_entries entries)
{
    free(entries.indices[0]);
    free(entries.indices[1]);
    free(entries.reals);
}

static void compare_with_a_team(const char *text, int64_t length, const pk_entry_form *form,
                                pk_entries alone, pk_entries_report expected)
{
    pk_entries out = make_room(form, alone.count);
    pk_entries_report found =
        pk_entries_parse(&(pk_context){.backend = &backend, .threads = 3}, text, length, form, out);
    assert(found.entries == expected.entries && found.lines == expected.lines);
    assert(found.fault == expected.fault && found.field == expected.field);
    assert(!found.fault || found.line_start == expected.line_start);
    assert(memcmp(found.first_line, expected.first_line, sizeof found.first_line) == 0);
    for (int f = 0; f < form->indices; f++)
        assert(memcmp(out.indices[f], alone.indices[f], 4 * (size_t)found.entries) == 0);
    assert(memcmp(out.reals, alone.reals, 8 * (size_t)(found.entries * form->reals)) == 0);
    release(out);
}

static void check_rows(pk_context *context, const pk_entry_form *form, pk_entries in, bool mirror)
{
    pk_triplets entries = {form->reals == 2 ? PK_COMPLEX128 : PK_FLOAT64,
                           form->sizes[0],
                           form->sizes[1],
                           in.count,
                           in.indices[0],
                           in.indices[1],
                           in.reals,
                           {mirror, -mirror}};
    pk_csr A = pk_compress(context, &entries);
    int64_t balance = 0; /* a checksum of the places */
    for (int64_t k = 0; k < in.count; k++) {
        int64_t i = entries.i[k], j = entries.j[k];
        balance += (i + 1) * (j + 7) + (mirror && i != j) * (j + 1) * (i + 7);
    }
    for (int64_t i = 0; i < A.rows; i++)
        for (int64_t k = A.offsets[i]; k < A.offsets[i + 1]; k++)
            balance -= (i + 1) * (A.columns[k] + 7);
    assert(balance == 0);
    pk_csr_free(&A);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < SETTINGS)
        return 0;
    pk_entry_form form = {
        data[0] % 3, data[0] / 3 % 3, {data[1], data[1]}, data[0] & 64, data[0] & 128};
    int64_t once = (int64_t)size - SETTINGS + 1,
            copies = data[3] == '*' ? TEAM_BYTES / once + 1 : 1;
    int64_t length = copies * once;
    char *text = malloc((size_t)length + 1);
    for (char *copy = text; copy < text + length; copy += once) {
        memcpy(copy, data + SETTINGS, (size_t)once - 1);
        copy[once - 1] = '\n';
    }
    text[length] = 0;
    pk_decimal_prepare();
    compare_with_strtod(text, text + once);
    text = realloc(text, (size_t)length); /* so that reading past the last newline is caught */

    pk_context context = {.backend = &backend, .threads = 1};
    pk_entries out = make_room(&form, copies * data[2]);
    pk_entries_report report = pk_entries_parse(&context, text, length, &form, out);
    assert(report.entries <= out.count && report.entries <= report.lines);
    if (copies > 1)
        compare_with_a_team(text, length, &form, out, report);
    out.count = report.entries;
    context.threads = 3;
    if (form.indices == 2 && form.reals > 0)
        check_rows(&context, &form, out, data[3] & 2);
    assert(pk_ok(&context) && pk_live_allocations() == 0);
    release(out);
    free(text);
    return 0;
}
