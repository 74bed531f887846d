// The errors that a log can report: verbs' completion statuses, and a few that have no status.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace rdmascope::evidence {

struct ErrorKind {
  /// Its `enum ibv_wc_status`, if it is one.
  std::optional<std::uint8_t> status;
  /// "IBV_WC_RETRY_EXC_ERR"; empty if it is no status.
  std::string_view name;
  /// A few words. For a status, those of ibv_wc_status_str.
  std::string_view text;
  std::string_view meaning;
  std::string_view on_the_wire;
  std::string_view what_to_capture;
  /// The rules whose findings account for it, the most telling first. Empty if it is local to a
  /// host.
  std::vector<std::string_view> rules;
  /// It only follows from an earlier error.
  bool is_flush = false;
  /// Only findings about this storage protocol, or about none, account for it. Empty for any.
  std::string_view protocol;
};

/// By status.
std::span<const ErrorKind> completion_statuses();
/// For a number past those, a kind that says so.
const ErrorKind& status_numbered(std::uint64_t status);
/// By name, with or without "IBV_WC_", or by its words. Null if there is none.
const ErrorKind* status_called(std::string_view name);
/// mlx5's hardware has numbers of its own for the statuses, and UCX prints those.
std::optional<std::uint8_t> status_of_mlx5_syndrome(std::uint64_t syndrome);
/// Empty for a code whose meaning is not public.
std::string_view mlx5_vendor_error_meaning(std::uint64_t code);

enum class OtherError : std::uint8_t {
  unknown_completion,
  refused_request,
  queue_failed,
  port_down,
  setup_failed,
  connect_rejected,
  command_timeout,
  terminate,
  mpa_crc,
};
const ErrorKind& other_error(OtherError error);

}  // namespace rdmascope::evidence
