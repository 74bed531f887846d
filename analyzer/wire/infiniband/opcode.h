// One table says what each BTH opcode is and carries (IBTA volume 1, 9.2 and annexes A14, A17).
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "wire/field.h"

namespace rdmascope {

enum class Transport : std::uint8_t { rc, uc, rd, ud, xrc, iwarp };
enum class Verb : std::uint8_t { send, write, read, atomic, other };
inline constexpr std::size_t verb_count = 5;
enum class Role : std::uint8_t { unknown, request, acknowledge, read_response, cnp };

/// Extended headers, in the order in which they follow the BTH.
enum ExtendedHeader : std::uint8_t {
  rdeth_header,
  deth_header,
  xrceth_header,
  feth_header,
  reth_header,
  atomiceth_header,
  aeth_header,
  atomicacketh_header,
  immdt_header,
  ieth_header,
  extended_header_count
};
inline constexpr std::array<std::uint8_t, extended_header_count> extended_header_sizes{
    4, 8, 4, 4, 16, 28, 4, 8, 4, 4};

struct OpcodeInfo {
  Role role = Role::unknown;
  Transport transport = Transport::rc;
  Verb verb = Verb::other;
  bool first : 1 = false;
  bool last : 1 = false;
  bool has_payload : 1 = false;
  /// A bit for each ExtendedHeader.
  std::uint16_t headers = 0;
  std::uint8_t headers_size = 0;
  /// Bytes of extended headers before the one that the operation itself calls for.
  std::uint8_t prefix_size = 0;

  constexpr bool has(ExtendedHeader header) const { return (headers >> header & 1) != 0; }
};

namespace opcode_detail {

enum Place : std::uint8_t { middle = 0, first = 1, last = 2, only = 3 };
constexpr std::uint16_t with(ExtendedHeader header) { return 1U << header; }
constexpr std::uint8_t on(Transport transport) { return 1U << static_cast<int>(transport); }
inline constexpr std::uint8_t rc_xrc = on(Transport::rc) | on(Transport::xrc);
inline constexpr std::uint8_t reliable = rc_xrc | on(Transport::rd);
inline constexpr std::uint8_t connected = reliable | on(Transport::uc);
inline constexpr std::uint8_t all = connected | on(Transport::ud);

struct Operation {
  std::uint8_t code;
  const char* name;
  std::uint8_t transports;
  Role role;
  Verb verb;
  Place place;
  bool has_payload;
  std::uint16_t headers = 0;
};

// clang-format off
inline constexpr Operation operations[] = {
    {0x00, "SEND First", connected, Role::request, Verb::send, first, true},
    {0x01, "SEND Middle", connected, Role::request, Verb::send, middle, true},
    {0x02, "SEND Last", connected, Role::request, Verb::send, last, true},
    {0x03, "SEND Last with Immediate", connected, Role::request, Verb::send, last, true, with(immdt_header)},
    {0x04, "SEND Only", all, Role::request, Verb::send, only, true},
    {0x05, "SEND Only with Immediate", all, Role::request, Verb::send, only, true, with(immdt_header)},
    {0x06, "WRITE First", connected, Role::request, Verb::write, first, true, with(reth_header)},
    {0x07, "WRITE Middle", connected, Role::request, Verb::write, middle, true},
    {0x08, "WRITE Last", connected, Role::request, Verb::write, last, true},
    {0x09, "WRITE Last with Immediate", connected, Role::request, Verb::write, last, true, with(immdt_header)},
    {0x0a, "WRITE Only", connected, Role::request, Verb::write, only, true, with(reth_header)},
    {0x0b, "WRITE Only with Immediate", connected, Role::request, Verb::write, only, true, with(reth_header) | with(immdt_header)},
    {0x0c, "READ Request", reliable, Role::request, Verb::read, only, false, with(reth_header)},
    {0x0d, "READ Response First", reliable, Role::read_response, Verb::read, first, true, with(aeth_header)},
    {0x0e, "READ Response Middle", reliable, Role::read_response, Verb::read, middle, true},
    {0x0f, "READ Response Last", reliable, Role::read_response, Verb::read, last, true, with(aeth_header)},
    {0x10, "READ Response Only", reliable, Role::read_response, Verb::read, only, true, with(aeth_header)},
    {0x11, "Acknowledge", reliable, Role::acknowledge, Verb::other, only, false, with(aeth_header)},
    {0x12, "Atomic Acknowledge", reliable, Role::acknowledge, Verb::atomic, only, false, with(aeth_header) | with(atomicacketh_header)},
    {0x13, "CmpSwap", reliable, Role::request, Verb::atomic, only, false, with(atomiceth_header)},
    {0x14, "FetchAdd", reliable, Role::request, Verb::atomic, only, false, with(atomiceth_header)},
    {0x15, "RESYNC", on(Transport::rd), Role::request, Verb::other, only, false},
    {0x16, "SEND Last with Invalidate", rc_xrc, Role::request, Verb::send, last, true, with(ieth_header)},
    {0x17, "SEND Only with Invalidate", rc_xrc, Role::request, Verb::send, only, true, with(ieth_header)},
    {0x1c, "FLUSH", reliable, Role::request, Verb::other, only, false, with(feth_header) | with(reth_header)},
    {0x1d, "ATOMIC WRITE", rc_xrc, Role::request, Verb::other, only, true, with(reth_header)},
};
// clang-format on

struct Family {
  std::uint8_t base;
  Transport transport;
  std::uint16_t request_prefix = 0;
  std::uint16_t response_prefix = 0;
};

inline constexpr Family families[] = {
    {0x00, Transport::rc},
    {0x20, Transport::uc},
    {0x40, Transport::rd, with(rdeth_header) | with(deth_header), with(rdeth_header)},
    {0x60, Transport::ud, with(deth_header)},
    {0xa0, Transport::xrc, with(xrceth_header)},
};

constexpr std::uint8_t size_of(std::uint16_t headers) {
  std::uint8_t size = 0;
  for (int i = 0; i < extended_header_count; ++i) {
    if ((headers >> i & 1) != 0) size += extended_header_sizes[i];
  }
  return size;
}

constexpr std::array<OpcodeInfo, 256> build_table() {
  std::array<OpcodeInfo, 256> table{};
  for (const Family& family : families) {
    for (const Operation& operation : operations) {
      if ((operation.transports & on(family.transport)) == 0) continue;
      const std::uint16_t prefix =
          operation.role == Role::request ? family.request_prefix : family.response_prefix;
      const std::uint16_t headers = prefix | operation.headers;
      table[family.base | operation.code] = {operation.role,
                                             family.transport,
                                             operation.verb,
                                             (operation.place & first) != 0,
                                             (operation.place & last) != 0,
                                             operation.has_payload,
                                             headers,
                                             size_of(headers),
                                             size_of(prefix | (headers & with(feth_header)))};
    }
  }
  table[0x80] = table[0x81] = {Role::cnp, Transport::rc, Verb::other, true, true, true};
  return table;
}

inline constexpr std::array<OpcodeInfo, 256> table = build_table();

}  // namespace opcode_detail

constexpr const OpcodeInfo& opcode_info(std::uint8_t opcode) {
  return opcode_detail::table[opcode];
}

/// "RC", "iWARP"
constexpr std::string_view transport_name(Transport transport) {
  constexpr std::string_view names[] = {"RC", "UC", "RD", "UD", "XRC", "iWARP"};
  return names[static_cast<int>(transport)];
}

inline constexpr ValueName verb_names[] = {
    {0, "SEND"}, {1, "WRITE"}, {2, "READ"}, {3, "atomic"}, {4, "other"}};
constexpr std::string_view verb_name(Verb verb) { return verb_names[static_cast<int>(verb)].name; }

namespace opcode_detail {

using Name = std::array<char, 32>;

constexpr std::array<Name, 256> build_names() {
  std::array<Name, 256> names{};
  for (const Family& family : families) {
    for (const Operation& operation : operations) {
      Name& name = names[family.base | operation.code];
      std::size_t length = 0;
      for (const char letter : transport_name(family.transport)) name[length++] = letter;
      name[length++] = ' ';
      for (const char letter : std::string_view{operation.name}) name[length++] = letter;
    }
  }
  names[0x80] = names[0x81] = {'C', 'N', 'P'};
  return names;
}

inline constexpr std::array<Name, 256> names = build_names();

constexpr std::size_t count_known() {
  std::size_t count = 0;
  for (const OpcodeInfo& info : table) count += info.role != Role::unknown ? 1 : 0;
  return count;
}

constexpr std::array<ValueName, count_known()> build_value_names() {
  std::array<ValueName, count_known()> result{};
  std::size_t count = 0;
  for (std::uint32_t opcode = 0; opcode < table.size(); ++opcode) {
    if (table[opcode].role != Role::unknown) result[count++] = {opcode, names[opcode].data()};
  }
  return result;
}

}  // namespace opcode_detail

/// "RC WRITE First". Only for a known opcode.
constexpr const char* opcode_name(std::uint8_t opcode) {
  return opcode_detail::names[opcode].data();
}

/// The same, for every known opcode.
inline constexpr auto opcode_names = opcode_detail::build_value_names();

}  // namespace rdmascope
