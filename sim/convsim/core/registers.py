"""The control registers that HLS gives every core."""

import enum

CONTROL = 0x00
GLOBAL_INTERRUPT_ENABLE = 0x04
INTERRUPT_ENABLE = 0x08
INTERRUPT_STATUS = 0x0C  # writing 1 toggles a bit


class Control(enum.IntFlag):
    START = 1 << 0
    DONE = 1 << 1  # cleared by reading
    IDLE = 1 << 2
    READY = 1 << 3
    CONTINUE = 1 << 4  # only under ap_ctrl_chain, where it clears DONE instead
    AUTO_RESTART = 1 << 7


class InterruptBit(enum.IntFlag):
    DONE = 1 << 0
    READY = 1 << 1
