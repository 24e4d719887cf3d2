"""MMIO and register maps, with PYNQ's own errors."""

import re
from typing import Any

import numpy as np

from convsim.board.api import current
from convsim.board.faults import BoardFault, unsupported
from convsim.board.hwh import Registers

_WORD_BITS = 32


class _MappedWords:
    """What PYNQ maps into memory as MMIO.array."""

    def __init__(self, address: int, count: int) -> None:
        self._address, self._count = address, count

    def __len__(self) -> int:
        return self._count

    def _at(self, index: int) -> int:
        if not -self._count <= index < self._count:
            raise IndexError(f"index {index} is out of bounds for axis 0 with size {self._count}")
        return self._address + 4 * (int(index) % self._count)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return np.array([self[each] for each in range(self._count)[index]], np.uint32)
        with (board := current.board()).lock:
            return board.read(self._at(index))

    def __setitem__(self, index: int, value: int) -> None:
        with (board := current.board()).lock:
            board.write(self._at(index), int(value))


class MMIO:
    def __init__(self, base_addr: int, length: int = 4, *_: object, **__: object) -> None:
        if base_addr < 0 or length < 0:
            raise ValueError("Base address or length cannot be negative.")
        self.base_addr, self.length = base_addr, length
        self.array = _MappedWords(int(base_addr), length // 4)

    @staticmethod
    def _index(offset: int, access: str) -> int:
        if offset < 0:
            raise ValueError("Offset cannot be negative.")
        if offset % 4:
            raise MemoryError(f"Unaligned {access}: offset must be multiple of 4.")
        return offset >> 2

    def read(self, offset: int = 0, length: int = 4, word_order: str = "little") -> int:
        if length not in (1, 2, 4, 8):
            raise ValueError("MMIO currently only supports 1, 2, 4 and 8-byte reads.")
        if length == 8 and word_order not in ("big", "little"):
            raise ValueError("MMIO only supports big and little endian.")
        index = self._index(offset, "read")
        if length < 8:
            return int(self.array[index] % (1 << 8 * length))
        first, second = self.array[index], self.array[index + 1]
        return int(first | second << 32 if word_order == "little" else second | first << 32)

    def write(self, offset: int, data: int | bytes) -> None:
        index = self._index(offset, "write")
        if type(data) is int:
            self.array[index] = data
        elif type(data) is not bytes:
            raise ValueError("Data type must be int or bytes.")
        elif len(data) % 4:
            raise MemoryError("Unaligned write: data length must be multiple of 4.")
        else:
            for start in range(0, len(data), 4):
                self.array[index + start // 4] = int.from_bytes(data[start : start + 4], "little")


def _attribute(name: str) -> str:
    return re.sub(r"\W", "_", "r" * name[0].isdigit() + name)


class Register:
    """One word, with bits by index and fields by name. Slices include both ends, highest first."""

    def __init__(self, address: int, width: int = 32, *, fields: Registers | None = None) -> None:
        if width != _WORD_BITS:
            raise unsupported(f"register of {width} bits")
        named = {_attribute(name): facts for name, facts in (fields or {}).items()}
        vars(self).update(address=address, _word=_MappedWords(address, 1), _fields=named)

    def _bits(self, index: int | slice) -> tuple[int, int]:
        """The lowest bit, and how many."""
        if not isinstance(index, int | slice):
            raise ValueError("Index must be int or slice.")
        ends = (index, index) if isinstance(index, int) else (index.start, index.stop)
        high, low = (
            usual if end is None else end for end, usual in zip(ends, (31, 0), strict=True)
        )
        for end in (high, low):
            if end not in range(_WORD_BITS):
                raise ValueError(f"Slicing endpoint {end} not in range 0 - {_WORD_BITS - 1}")
        if low > high:
            raise unsupported("slice that reverses a register's bits")
        return low, high - low + 1

    def __getitem__(self, index: int | slice) -> int:
        low, count = self._bits(index)
        word: int = self._word[0]
        return word >> low & (1 << count) - 1

    def __setitem__(self, index: int | slice, value: int) -> None:
        (low, count), value = self._bits(index), int(value)
        mask = (1 << count) - 1
        if count == 1 and value not in (0, 1):
            raise ValueError("Value to be set should be either 0 or 1.")
        if value > mask:
            raise ValueError(f"Slicing range cannot represent value {value}")
        kept = 0 if count == _WORD_BITS else self._word[0] & ~(mask << low)
        self._word[0] = kept | value << low

    def _field(self, name: str) -> slice:
        if name not in self._fields:
            raise AttributeError(
                f"the register has no field {name}; it has {', '.join(self._fields)}"
            )
        facts = self._fields[name]
        return slice(facts["bit_offset"] + facts["bit_width"] - 1, facts["bit_offset"])

    def __getattr__(self, name: str) -> Any:
        return self[self._field(name)]

    def __setattr__(self, name: str, value: int) -> None:
        self[self._field(name)] = value

    def __index__(self) -> int:
        return self[:]

    def __str__(self) -> str:
        return hex(self[:])

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)}" for name in self._fields)
        return f"Register({fields or f'value={self[:]}'})"


class RegisterMap:
    def __init__(self, address: int, registers: Registers) -> None:
        for name, facts in registers.items():
            vars(self)[_attribute(name)] = Register(
                address + facts["address_offset"], fields=facts["fields"]
            )

    def __setattr__(self, name: str, value: int) -> None:
        if name not in vars(self):  # PYNQ would make a plain attribute, and the core get nothing
            text = f"register_map has no register {name}; it has {', '.join(vars(self))}"
            raise BoardFault("no_register", text)
        vars(self)[name][:] = value

    def __repr__(self) -> str:
        lines = ",\n".join(f"  {name} = {register!r}" for name, register in vars(self).items())
        return f"RegisterMap {{\n{lines}\n}}"
