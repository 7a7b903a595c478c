/* Usage: sender_main SAMPLES BYTES_PER_SAMPLE. Sends a known signal through a UART that takes
 * BYTES_PER_SAMPLE bytes between two control interrupts. */
#include <stdio.h>
#include <stdlib.h>

#include "fluxwatch_sender.h"

static fw_sender sender;

static size_t transmit(size_t room)
{
    const uint8_t *bytes;
    size_t count = fw_pending(&sender, &bytes);
    if (count == 0)
        return 0;
    count = fwrite(bytes, 1, count < room ? count : room, stdout);
    fw_sent(&sender, count);
    return count;
}

int main(int argc, char **argv)
{
    static const fw_channel channels[] = {
        {FW_I_D, 20.0f},    {FW_I_Q, 20.0f},   {FW_U_D, 48.0f},          {FW_U_Q, 48.0f},
        {FW_SPEED, 600.0f}, {FW_THETA, 6.3f}, {FW_TEMPERATURE, 250.0f},
    };
    if (argc != 3 || !fw_init(&sender, channels, 7, 5000.0f))
        return 1;
    for (long n = 0; n < atol(argv[1]); n++) {
        float ramp = (float)(n % 1000) / 1000.0f;
        float i_q = n == 7 ? 21.0f : 20.0f * ramp;
        float values[] = {-20.0f * ramp, i_q, -3.0f, 48.0f, 300.0f * ramp, 6.0f * ramp, 61.5f};
        fw_push(&sender, values);
        transmit((size_t)atol(argv[2]));
    }
    while (transmit(64)) {}
    return 0;
}
