#include "wire/iwarp/terminate.h"

#include <fmt/format.h>

#include "wire/iwarp/ddp.h"

namespace rdmascope::rdmap {
namespace {

constexpr std::string_view check_stag =
    "Check that the sender uses the rkey that its peer gave it, and that the region was not "
    "deregistered or invalidated while requests were in flight.";
constexpr std::string_view check_bounds =
    "Check the remote address and length of the request against the region that was registered.";
constexpr std::string_view check_domain =
    "Register the region in the protection domain of the QP that serves this connection.";
constexpr std::string_view check_invalidate =
    "Invalidate only the STag of a memory window or a fast-registered region of this connection.";
constexpr std::string_view check_stack =
    "The two iWARP stacks disagree on the protocol: update their drivers and firmware.";
constexpr std::string_view check_host =
    "Read the kernel log of the host that sent the Terminate: its QP or adapter failed locally.";

struct TerminateError {
  std::uint8_t layer;
  std::uint8_t type;
  std::uint8_t code;
  std::string_view name;
  std::string_view remedy;
};

constexpr TerminateError terminate_errors[] = {
    {rdmap_layer, 0, 0, "local failure", check_host},
    {rdmap_layer, 1, 0, "invalid STag", check_stag},
    {rdmap_layer, 1, 1, "base or bounds violation", check_bounds},
    {rdmap_layer, 1, 2, "access rights violation",
     "Register the region with the remote access that the request needs. On iWARP the local "
     "buffer of a READ needs remote write access too."},
    {rdmap_layer, 1, 3, "STag not associated with this stream", check_domain},
    {rdmap_layer, 1, 4, "offset wraps", check_bounds},
    {rdmap_layer, 1, 9, "STag cannot be invalidated", check_invalidate},
    {rdmap_layer, 1, 0xff, "unspecified", check_host},
    {rdmap_layer, 2, 5, "invalid RDMAP version", check_stack},
    {rdmap_layer, 2, 6, "unexpected opcode",
     "Check that the peer supports the operation: many adapters lack atomics and immediate data."},
    {rdmap_layer, 2, 7, "catastrophic for this stream", check_host},
    {rdmap_layer, 2, 8, "catastrophic for all streams", check_host},
    {rdmap_layer, 2, 9, "STag cannot be invalidated", check_invalidate},
    {rdmap_layer, 2, 0xff, "unspecified", check_host},
    {ddp_layer, 0, 0, "local failure", check_host},
    {ddp_layer, 1, 0, "invalid STag", check_stag},
    {ddp_layer, 1, 1, "base or bounds violation", check_bounds},
    {ddp_layer, 1, 2, "STag not associated with this stream", check_domain},
    {ddp_layer, 1, 3, "offset wraps", check_bounds},
    {ddp_layer, 1, 4, "invalid DDP version", check_stack},
    {ddp_layer, 2, 1, "invalid queue number", check_stack},
    {ddp_layer, 2, 2, "no buffer available",
     "Post receives before the peer can send: iWARP has no RNR retry. If the message is a Read "
     "Request, keep the requester's initiator_depth within its peer's responder_resources."},
    {ddp_layer, 2, 3, "MSN out of range", check_stack},
    {ddp_layer, 2, 4, "invalid message offset", check_stack},
    {ddp_layer, 2, 5, "message too long for the buffer",
     "Post receive buffers at least as large as the largest Send."},
    {ddp_layer, 2, 6, "invalid DDP version", check_stack},
    {mpa_layer, 0, 1, "TCP connection closed or lost", check_host},
    {mpa_layer, 0, 2, "CRC error",
     "Look for a buffer that changes while it is being sent, then for a device on the path that "
     "damages data and recomputes the TCP checksum."},
    {mpa_layer, 0, 3, "marker and length disagree", check_stack},
    {mpa_layer, 0, 4, "invalid request or reply frame",
     "Set both ends to the same MPA revision and options."},
    {mpa_layer, 0, 5, "local failure", check_host},
    {mpa_layer, 0, 6, "insufficient IRD",
     "Raise responder_resources on the host that sent the Terminate, or lower its peer's "
     "initiator_depth."},
    {mpa_layer, 0, 7, "no matching ready-to-receive option",
     "Give both ends the same peer-to-peer setting and a ready-to-receive message in common."},
};

const TerminateError* find_error(std::uint8_t layer, std::uint8_t type, std::uint8_t code) {
  for (const TerminateError& error : terminate_errors) {
    if (error.layer == layer && error.type == type && error.code == code) return &error;
  }
  return nullptr;
}

/// siw swaps the two nibbles and mirrors the flags. With no flag set, only a combination that is
/// undefined one way and defined the other tells.
bool has_siw_layout(Bytes body) {
  if ((body[2] & 0xe0) != 0) return false;
  if ((body[2] & 0x07) != 0) return true;
  const std::uint8_t high = body[0] >> 4;
  const std::uint8_t low = body[0] & 0xf;
  return find_error(high, low, body[1]) == nullptr && find_error(low, high, body[1]) != nullptr;
}

}  // namespace

std::string_view Terminate::layer_name() const {
  return layer <= mpa_layer ? name_of(term::layer_names, layer) : "unknown";
}

std::string_view Terminate::type_name() const {
  constexpr std::string_view names[3][3] = {
      {"local catastrophic error", "remote protection error", "remote operation error"},
      {"local catastrophic error", "tagged buffer error", "untagged buffer error"},
      {"error", "unknown error", "unknown error"}};
  return layer < 3 && type < 3 ? names[layer][type] : "unknown error";
}

std::string_view Terminate::code_name() const {
  const TerminateError* error = find_error(layer, type, code);
  return error != nullptr ? error->name : "unknown code";
}

std::string Terminate::reason() const {
  if (find_error(layer, type, code) == nullptr) {
    return fmt::format("layer {}, error type {}, code {:#04x}", layer, type, code);
  }
  return fmt::format("{} {}: {}", layer_name(), type_name(), code_name());
}

std::string_view Terminate::remedy() const {
  const TerminateError* error = find_error(layer, type, code);
  return error != nullptr ? error->remedy : std::string_view{};
}

std::optional<Terminate> read_terminate(Bytes body) {
  if (body.size() < 4) return std::nullopt;
  Terminate result;
  const bool siw = result.siw_layout = has_siw_layout(body);
  result.layer = siw ? body[0] & 0xf : body[0] >> 4;
  result.type = siw ? body[0] >> 4 : body[0] & 0xf;
  result.code = body[1];
  const bool has_length = (body[2] & (siw ? 0x01 : 0x80)) != 0;
  const bool has_ddp_header = (body[2] & (siw ? 0x02 : 0x40)) != 0;
  const bool has_read_header = (body[2] & (siw ? 0x04 : 0x20)) != 0;

  Bytes rest = body.subspan(4);
  if (has_ddp_header) {
    if (rest.size() < 2 + ddp::tagged_size) return result;
    if (has_length) result.segment_length = load_be16(rest.data());
    rest = rest.subspan(2);
    const std::uint32_t size = ddp::Header{rest.data()}.size();
    if (rest.size() < size) return result;
    result.ddp_header = rest.first(size);
    rest = rest.subspan(size);
  }
  if (has_read_header && rest.size() >= read_layout.size) {
    result.read_header = rest.first(read_layout.size);
  }
  return result;
}

}  // namespace rdmascope::rdmap
