#pragma once

#include "wire/field.h"
#include "wire/packet.h"

namespace rdmascope {

/// By Defect. Each completes "a packet with...".
inline constexpr ValueName defect_names[] = {
    {1, "a length too short for its headers"},     {2, "length fields that disagree"},
    {3, "a length that is no multiple of 4"},      {4, "an unknown header version"},
    {5, "padding before the end of its message"},  {6, "a payload where its opcode allows none"},
    {7, "a payload above the largest MTU, 4096"},  {8, "a reserved AETH syndrome"},
    {9, "a GRH whose next header is not the BTH"},
};

inline constexpr ValueName crc_status_names[] = {{0, "Bad"}, {1, "Good"}, {2, "Unverified"}};

}  // namespace rdmascope
