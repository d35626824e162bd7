/* A libFuzzer target for the spool's batches. A checksum would stop nearly every change, so an
 * input is also taken as a file whose blocks are not compressed. What is accepted must write again.
 */
#include "base/reader.h"
#include "fleet/push/batch_file.h"

#include <zstd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const void *data, size_t size)
{
    CLEANUP(batch_deinit) struct batch batch;
    CLEANUP(batch_deinit) struct batch again;
    SCOPED_BUFFER(file);

    batch_init(&batch);
    batch_init(&again);
    if (failed(batch_file_read(data, size, &batch)))
        return;
    if (failed(batch_file_write(&batch, &file)) ||
        failed(batch_file_read(file.data, file.size, &again)) ||
        batch_samples(&again) != batch_samples(&batch))
        abort();
}

static void append_packed(struct reader block, struct buffer *file)
{
    size_t size = reader_left(&block);
    size_t room = ZSTD_compressBound(size);
    SCOPED_FREE uint8_t *packed = xmalloc(room);
    size_t packed_size = size ? ZSTD_compress(packed, room, block.at, size, 1) : 0;

    buffer_append_uleb(file, packed_size);
    buffer_append(file, packed, packed_size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader input = reader_of(data, size, false);
    SCOPED_BUFFER(file);

    check(data, size);
    buffer_append_string(&file, BATCH_FILE_MAGIC);
    buffer_append_uleb(&file, BATCH_FILE_VERSION);
    while (reader_left(&input))
        append_packed(reader_slice(&input, reader_uleb(&input)), &file);
    check(file.data, file.size);
    return 0;
}
