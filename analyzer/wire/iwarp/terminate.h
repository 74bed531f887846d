// The body of an RDMAP Terminate (RFC 5040, 4.8): a control word, then, as its flags say, the
// length and DDP header of the offending segment and its Read Request header.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "wire/field.h"

namespace rdmascope::rdmap {

enum TerminateLayer : std::uint8_t { rdmap_layer, ddp_layer, mpa_layer };

/// Views into the body that it was read from.
struct Terminate {
  std::uint8_t layer = 0;
  std::uint8_t type = 0;
  std::uint8_t code = 0;
  /// The control word is laid out as Linux's siw writes it on a little-endian host.
  bool siw_layout = false;
  std::optional<std::uint16_t> segment_length;
  /// Each is whole or empty.
  Bytes ddp_header;
  Bytes read_header;

  /// "DDP", "tagged buffer error", "invalid STag"; "unknown" for what no standard defines.
  std::string_view layer_name() const;
  std::string_view type_name() const;
  std::string_view code_name() const;
  /// "DDP tagged buffer error: invalid STag"
  std::string reason() const;
  /// What usually lies behind the error, and what to change. May be empty.
  std::string_view remedy() const;
  bool reports_bad_crc() const { return layer == mpa_layer && code == 2; }
};

/// Nothing if `body` lacks the control word.
std::optional<Terminate> read_terminate(Bytes body);

namespace term {
inline constexpr ValueName layer_names[] = {
    {rdmap_layer, "RDMAP"}, {ddp_layer, "DDP"}, {mpa_layer, "MPA"}};
inline constexpr Field title = heading("rdma.rdmap.terminate", "Terminate");
inline constexpr Field layer{
    "rdma.rdmap.terminate.layer", "Layer", {0, 4}, Display::decimal, layer_names};
inline constexpr Field type{"rdma.rdmap.terminate.type", "Error type", {0, 4}};
inline constexpr Field code{"rdma.rdmap.terminate.code", "Error code", {0, 8}};
inline constexpr Field reason{"rdma.rdmap.terminate.reason", "Reason", {}, Display::text};
inline constexpr Field siw_layout{"rdma.rdmap.terminate.siw_layout",
                                  "The control word has the bit order of Linux siw",
                                  {},
                                  Display::marker};
inline constexpr Field segment_length{
    "rdma.rdmap.terminate.segment_length", "Offending segment's length", {0, 16}};
inline constexpr Field ddp_header{
    "rdma.rdmap.terminate.ddp_header", "Offending DDP header in hex", {}, Display::text};
inline constexpr Field read_header{
    "rdma.rdmap.terminate.read_header", "Offending Read Request in hex", {}, Display::text};
inline constexpr Field message{
    "rdma.rdmap.terminate.message", "Offending message", {}, Display::text};
inline constexpr Field frame{
    "rdma.rdmap.terminate.frame", "Offending frame", {0, 32}, Display::frame};
inline constexpr const Field* all[] = {&title,       &layer,      &type,           &code,
                                       &reason,      &siw_layout, &segment_length, &ddp_header,
                                       &read_header, &message,    &frame};
}  // namespace term

}  // namespace rdmascope::rdmap
