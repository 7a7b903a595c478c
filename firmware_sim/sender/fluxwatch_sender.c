#include "fluxwatch_sender.h"

#include <stdatomic.h>

_Static_assert(FW_FRAME_BYTES(FW_MAX_CHANNELS) <= 65536UL, "a frame holds at most 65,536 bytes");
_Static_assert(sizeof(float) == 4, "rates and scales are IEEE 754 single precision");

enum { AT_COUNTER = 4, AT_RATE = 8, AT_SAMPLES = 12, AT_CHECK = 14, AT_TABLE = 16, ENTRY_BYTES = 5 };

#define FULL_SCALE 32767.0f
#define MISSING 0x8000U

static void put16(uint8_t *to, uint16_t value)
{
    to[0] = (uint8_t)value;
    to[1] = (uint8_t)(value >> 8);
}

static void put32(uint8_t *to, uint32_t value)
{
    put16(to, (uint16_t)value);
    put16(to + 2, (uint16_t)(value >> 16));
}

static void put_float(uint8_t *to, float value)
{
    union { float value; uint32_t bits; } number = {value};
    put32(to, number.bits);
}

/* The CRC-32 of zlib, bit by bit: it runs in the main loop, and needs no table in flash. */
static uint32_t crc32_of(const uint8_t *bytes, size_t length)
{
    uint32_t crc = 0xFFFFFFFFU;
    while (length--) {
        crc ^= *bytes++;
        for (int bit = 0; bit < 8; bit++)
            crc = (crc >> 1) ^ (crc & 1U ? 0xEDB88320U : 0U);
    }
    return ~crc;
}

static uint16_t quantise(float counts)
{
    if (!(counts > -FULL_SCALE - 0.5f && counts < FULL_SCALE + 0.5f)) /* NaN fails both */
        return MISSING;
    return (uint16_t)(int16_t)(counts < 0.0f ? counts - 0.5f : counts + 0.5f);
}

bool fw_init(fw_sender *sender, const fw_channel *channels, size_t count, float rate_hz)
{
    if (count < 1 || count > FW_MAX_CHANNELS || !(rate_hz >= 0.01f && rate_hz <= 1e6f))
        return false;
    for (size_t channel = 0; channel < count; channel++) {
        if (!(channels[channel].full_scale > 0.0f))
            return false;
        sender->counts_per_unit[channel] = FULL_SCALE / channels[channel].full_scale;
    }
    for (int slot = 0; slot < 2; slot++) {
        uint8_t *frame = sender->frames[slot];
        frame[0] = 0xF9;
        frame[1] = 0x57;
        frame[2] = 1; /* version */
        frame[3] = (uint8_t)count;
        put_float(frame + AT_RATE, rate_hz);
        put16(frame + AT_SAMPLES, FW_SAMPLES_PER_FRAME);
        for (size_t channel = 0; channel < count; channel++) {
            uint8_t *entry = frame + AT_TABLE + ENTRY_BYTES * channel;
            entry[0] = (uint8_t)channels[channel].code;
            put_float(entry + 1, channels[channel].full_scale / FULL_SCALE);
        }
        sender->full[slot] = false;
    }
    sender->channels = (uint8_t)count;
    sender->counter = 0;
    sender->samples = 0;
    sender->filling = 0;
    sender->offset = 0;
    sender->sending = 0;
    sender->sealed = false;
    return true;
}

bool fw_push(fw_sender *sender, const float *values)
{
    uint32_t number = sender->counter++;
    if (sender->full[sender->filling])
        return false;
    atomic_thread_fence(memory_order_acquire);

    uint8_t *frame = sender->frames[sender->filling];
    if (sender->samples == 0)
        put32(frame + AT_COUNTER, number);
    uint8_t *row = frame + AT_TABLE + (size_t)sender->channels * (ENTRY_BYTES + 2U * sender->samples);
    for (size_t channel = 0; channel < sender->channels; channel++)
        put16(row + 2 * channel, quantise(values[channel] * sender->counts_per_unit[channel]));

    if (++sender->samples == FW_SAMPLES_PER_FRAME) {
        atomic_thread_fence(memory_order_release);
        sender->full[sender->filling] = true;
        sender->filling ^= 1;
        sender->samples = 0;
    }
    return true;
}

size_t fw_pending(fw_sender *sender, const uint8_t **bytes)
{
    if (!sender->full[sender->sending])
        return 0;
    atomic_thread_fence(memory_order_acquire);

    uint8_t *frame = sender->frames[sender->sending];
    size_t length = FW_FRAME_BYTES(sender->channels);
    if (!sender->sealed) {
        put16(frame + AT_CHECK, (uint16_t)crc32_of(frame, AT_CHECK));
        put32(frame + length - 4, crc32_of(frame, length - 4));
        sender->sealed = true;
    }
    *bytes = frame + sender->offset;
    return length - sender->offset;
}

void fw_sent(fw_sender *sender, size_t count)
{
    sender->offset += count;
    if (sender->offset < FW_FRAME_BYTES(sender->channels))
        return;
    sender->offset = 0;
    sender->sealed = false;
    atomic_thread_fence(memory_order_release);
    sender->full[sender->sending] = false;
    sender->sending ^= 1;
}
