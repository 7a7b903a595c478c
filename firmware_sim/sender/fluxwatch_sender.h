/* Sends a drive's samples as fluxwatch frames. C11; no allocation, no library calls, no waiting.
 *
 * The control interrupt calls fw_push() once a sample. The main loop asks fw_pending() for bytes,
 * hands the UART as many as it takes at once, and reports that number to fw_sent(). When the link
 * falls behind, samples are dropped and the frame's counter tells the agent.
 */
#ifndef FLUXWATCH_SENDER_H
#define FLUXWATCH_SENDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Define these for every file that includes this header, with a compiler flag for instance. */
#ifndef FW_MAX_CHANNELS
#define FW_MAX_CHANNELS 8
#endif
#ifndef FW_SAMPLES_PER_FRAME
#define FW_SAMPLES_PER_FRAME 50
#endif

#define FW_FRAME_BYTES(channels) (20UL + (channels) * (5UL + 2UL * FW_SAMPLES_PER_FRAME))

typedef enum {
    /* amperes */
    FW_I_D = 0x01, FW_I_Q = 0x02, FW_I_ALPHA = 0x03, FW_I_BETA = 0x04,
    FW_I_A = 0x05, FW_I_B = 0x06, FW_I_C = 0x07, FW_I_RMS = 0x08,
    /* volts */
    FW_U_D = 0x11, FW_U_Q = 0x12, FW_U_ALPHA = 0x13, FW_U_BETA = 0x14,
    FW_U_A = 0x15, FW_U_B = 0x16, FW_U_C = 0x17, FW_U_RMS = 0x18, FW_U_AB = 0x19, FW_U_BC = 0x1A,
    FW_SPEED = 0x21,      /* shaft, rad/s */
    FW_RPM = 0x22,        /* shaft, 1/min */
    FW_ERPM = 0x23,       /* electrical, 1/min */
    FW_THETA = 0x24,      /* electrical rad, wrapped to one turn */
    FW_TEMPERATURE = 0x31 /* winding, degrees Celsius */
} fw_code;

typedef struct {
    fw_code code;
    float full_scale; /* the largest magnitude to be sent; beyond it a value is sent as missing */
} fw_channel;

/* The fields are private. */
typedef struct {
    uint8_t frames[2][FW_FRAME_BYTES(FW_MAX_CHANNELS)];
    volatile bool full[2]; /* set by fw_push(), cleared by fw_sent() */
    float counts_per_unit[FW_MAX_CHANNELS];
    uint8_t channels;
    /* Used by fw_push() alone. */
    uint32_t counter;
    uint16_t samples;
    uint8_t filling;
    /* Used by fw_pending() and fw_sent() alone. */
    size_t offset;
    uint8_t sending;
    bool sealed;
} fw_sender;

/* Returns false if the number of channels, a full scale or the rate is out of range. */
bool fw_init(fw_sender *sender, const fw_channel *channels, size_t count, float rate_hz);

/* Takes one value a channel, in the order given to fw_init(). Returns false if it was dropped. */
bool fw_push(fw_sender *sender, const float *values);

/* Points *bytes at the rest of a finished frame and returns its length, or 0 if there is none.
 * The bytes stay valid until they are reported to fw_sent(), so DMA may read them in place. */
size_t fw_pending(fw_sender *sender, const uint8_t **bytes);

/* Reports that `count` of the pending bytes have been sent. */
void fw_sent(fw_sender *sender, size_t count);

#ifdef __cplusplus
}
#endif

#endif
