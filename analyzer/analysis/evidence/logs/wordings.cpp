#include "analysis/evidence/logs/wordings.h"

#include <array>

#include "analysis/evidence/text/scan.h"
#include "base/text.h"

namespace rdmascope::evidence {
namespace {

std::optional<std::uint32_t> qp_after(std::string_view text, std::string_view label) {
  const auto number = leading_number(after(text, label));
  if (!number || *number > 0xffffff) return std::nullopt;
  return static_cast<std::uint32_t>(*number);
}

std::optional<std::uint32_t> rank_at(std::string_view text) {
  const auto number = leading_number(text);
  if (!number || *number > INT32_MAX) return std::nullopt;
  return static_cast<std::uint32_t>(*number);
}

/// On RoCE the field holds 0 or a UDP port, which lies above the unicast LIDs.
std::optional<Address> lid_after(std::string_view text, std::string_view label) {
  const std::uint64_t lid = leading_number(after(text, label)).value_or(0);
  if (lid == 0 || lid >= 0xc000) return std::nullopt;
  return Address::lid(static_cast<std::uint16_t>(lid));
}

/// "12", or "IBV_WC_RETRY_EXC_ERR(12)" or "transport retry counter exceeded (12)".
std::optional<std::uint64_t> status_at(std::string_view text) {
  const auto number = leading_number(text);
  return number ? number : leading_number(after(text.substr(0, 60), "("));
}

bool set_status(Statement& said, std::string_view source, std::optional<std::uint64_t> status) {
  if (status.value_or(0) == 0) return false;
  said.event.source = source;
  said.event.kind = &status_numbered(status.value_or(0));
  return true;
}

bool set_error(Statement& said, std::string_view source, OtherError error) {
  said.event.source = source;
  said.event.kind = &other_error(error);
  return true;
}

std::optional<std::uint64_t> vendor_error_in(std::string_view text) {
  for (const char* label : {"vendor err ", "vendor_err=", "vendor code="}) {
    if (const auto code = leading_number(after(text, label))) return code;
  }
  return std::nullopt;
}

std::string_view last_word(std::string_view text) {
  text = trimmed(text);
  return text.substr(text.find_last_of(' ') + 1);
}

// NCCL, and the plugins and forks that keep its wording.

bool nccl_completion(const LogMessage& message, Statement& said) {
  const std::string_view body = message.body;
  LogEvent& event = said.event;
  const auto status = status_at(after(body, contains(body, "status=") ? "status=" : "with error "));
  event.vendor_error = vendor_error_in(body);
  event.socket_peer = leading_address(after(body, "from peer "));
  event.local_gid = leading_address(trimmed(after(body, "localGid")));
  // From 2.20 it is "remoteGids", with no space before the GID.
  std::string_view remote = after(body, "remoteGid");
  if (remote.starts_with('s')) remote.remove_prefix(1);
  event.remote_gid = leading_address(trimmed(remote));
  event.device = printable(before(after(body, " hca "), " \\\""));
  said.part = Statement::Part::last;
  // MVAPICH has much the same words.
  return set_status(said, contains(body, "vendor code") ? "verbs" : "nccl", status);
}

bool nccl_failed_qp(const LogMessage& message, Statement& said) {
  said.event.local_qp = qp_after(message.body, "qp_num=");
  said.part = Statement::Part::first;
  return set_error(said, "nccl", OtherError::unknown_completion);
}

/// These end with the words of ibv_event_type_str.
bool async_event(const LogMessage& message, Statement& said) {
  const std::string_view body = message.body;
  const bool ucx = body.starts_with("IB Async");
  const std::string_view device = ucx ? after(body, " on ") : last_word(message.prefix);
  if (contains(device, ":")) said.event.device = printable(before(device, ":"));
  said.event.local_qp = qp_after(body, ucx ? "QPN " : "qpn=");
  const std::string_view source = ucx ? "ucx" : "nccl";
  if (contains(body, "port error")) return set_error(said, source, OtherError::port_down);
  if (contains(body, "access violation") || contains(body, "invalid request"))
    return set_error(said, source, OtherError::refused_request);
  return (body.starts_with("async fatal") || contains(body, "catastrophic") ||
          contains(body, "CQ error")) &&
         set_error(said, source, OtherError::queue_failed);
}

bool nccl_failed_setup(const LogMessage& message, Statement& said) {
  // NCCL logs the attempts that it will repeat as INFO.
  if (contains(message.prefix, "NCCL INFO")) return false;
  said.event.local_gid = leading_address(after(after(message.body, "GID index"), "local GID "));
  said.event.remote_gid = leading_address(after(message.body, "remote GID "));
  said.event.device = printable(before(after(message.body, " on dev "), ":, "));
  return set_error(said, "nccl", OtherError::setup_failed);
}

/// "GID 1 (0/19001EACFFFF0000)" has each half as a little-endian number.
std::optional<Address> nccl_gid(std::string_view text) {
  const auto high = leading_number(after(text, "("), 16);
  const auto low = leading_number(after(text, "/"), 16);
  if (!high || !low || *low == 0) return std::nullopt;
  std::array<std::uint8_t, 16> bytes{};
  for (std::size_t i = 0; i < 8; ++i) {
    bytes[i] = static_cast<std::uint8_t>(*high >> 8 * i);
    bytes[8 + i] = static_cast<std::uint8_t>(*low >> 8 * i);
  }
  return Address::gid(bytes.data());
}

/// Only the lines with a GID or a LID are about the writer's own QP. Those with "set_ece" give the
/// number of the peer's.
bool nccl_qp(const LogMessage& message, Statement& said) {
  const std::string_view body = message.body;
  if (!contains(message.prefix, "NET/IB")) return false;
  said.own_qp = qp_after(body, contains(body, " qpn ") ? " qpn " : " qp_num ");
  said.own_address = nccl_gid(after(body, " GID "));
  if (!said.own_address) said.own_address = lid_after(body, " LID ");
  return said.own_qp && said.own_address;
}

bool nccl_rank(const LogMessage& message, Statement& said) {
  const std::size_t at = message.prefix.rfind(" rank ");
  if (at == std::string_view::npos || !contains(message.prefix, "NCCL INFO")) return false;
  said.rank = rank_at(message.prefix.substr(at + 6));
  said.ranks_in_all = leading_number(after(message.body, "nranks ")).value_or(0);
  return said.rank && *said.rank < said.ranks_in_all;
}

/// "Channel 00/0 : 2[0] -> 0[0] [receive] via NET/IB/0"
bool nccl_channel(const LogMessage& message, Statement& said) {
  const std::string_view route = after(after(message.prefix, "NCCL INFO Channel "), " : ");
  if (route.ends_with("[send]")) said.rank = rank_at(route);
  if (route.ends_with("[receive]")) said.rank = rank_at(after(route, "-> "));
  return said.rank.has_value();
}

/// "Bootstrap : Using eth0:10.0.0.1<0>" and "; OOB eth0:10.0.0.1<0>"
bool nccl_socket(const LogMessage& message, Statement& said) {
  const std::string_view label = message.body.starts_with(';') ? "OOB " : "Using ";
  said.socket_address = leading_address(after(after(message.body, label), ":"));
  return said.socket_address && contains(message.prefix, "NCCL INFO");
}

// UCX.

void read_ucx_peer(std::string_view text, LogEvent& event) {
  event.remote_qp = qp_after(text, "[rqpn ");
  event.remote_gid = leading_address(after(text, contains(text, "dgid=") ? "dgid=" : " dgid "));
  event.remote_lid = lid_after(text, contains(text, "dlid=") ? "dlid=" : " rlid ");
}

bool ucx_syndrome(const LogMessage& message, Statement& said) {
  const auto syndrome = leading_number(after(message.body, "synd "));
  if (!syndrome || !contains(message.body, " vend ")) return false;
  said.event.vendor_error = leading_number(after(message.body, " vend "));
  const std::size_t on = message.prefix.rfind(" on ");
  if (on != std::string_view::npos)
    said.event.device = printable(before(message.prefix.substr(on + 4), ": "));
  // Up to 1.5 the QP is on this line.
  said.event.local_qp = qp_after(message.prefix, " QP ");
  said.part = said.event.local_qp ? Statement::Part::whole : Statement::Part::first;
  return set_status(said, "ucx", status_of_mlx5_syndrome(*syndrome)) ||
         set_error(said, "ucx", OtherError::unknown_completion);
}

/// It has no kind, since UCX also prints such lines when it traces healthy traffic.
bool ucx_qp(const LogMessage& message, Statement& said) {
  if (!contains(message.body, " wqe[") || contains(message.body, "(synd ")) return false;
  said.event.source = "ucx";
  said.event.local_qp = qp_after(message.body, " QP ");
  read_ucx_peer(message.body, said.event);
  said.part = Statement::Part::last;
  return true;
}

bool ucx_verbs(const LogMessage& message, Statement& said) {
  const std::string_view rest = after(message.body, "error: ");
  const ErrorKind* kind = status_called(before(rest.substr(0, rest.find(" qpn")), "[("));
  if (kind == nullptr) return false;
  said.event.local_qp = qp_after(rest, "qpn ");
  said.event.vendor_error = leading_number(after(rest, "vendor_err "));
  read_ucx_peer(rest, said.event);
  said.part = said.event.remote_qp ? Statement::Part::whole : Statement::Part::first;
  return set_status(said, "ucx", kind->status);
}

/// The verbs transport gives the peer a line of its own.
bool ucx_peer(const LogMessage& message, Statement& said) {
  if (contains(message.prefix, " wqe[") || contains(message.prefix, "[qpn ")) return false;
  said.event.source = "ucx";
  read_ucx_peer(message.body, said.event);
  said.part = Statement::Part::last;
  return true;
}

// The kernel.

bool mlx5_completion(const LogMessage& message, Statement& said) {
  return set_status(said, "kernel", leading_number(after(message.body, ": ")));
}

/// "mlx5_0/1: QP 137 error: ... (0x41 0x0 0x0)". The driver takes its words for the error from the
/// wrong table, so they give no status.
bool mlx5_failed_qp(const LogMessage& message, Statement& said) {
  said.event.local_qp = qp_after(message.body, " QP ");
  said.event.vendor_error = leading_number(after(message.body, "("));
  said.event.device = printable(last_word(message.prefix));
  return said.event.local_qp && contains(message.body, " error: ") &&
         contains(message.body, "(0x") && set_error(said, "kernel", OtherError::unknown_completion);
}

/// NVMe's host and target: "RECV for CQE 0x... failed with status WR flushed (5)".
bool kernel_completion(const LogMessage& message, Statement& said) {
  return contains(message.prefix, " CQE ") &&
         set_status(said, "kernel", status_at(after(message.body, "status ")));
}

bool nvme_reject(const LogMessage& message, Statement& said) {
  return contains(message.prefix, "nvme") &&
         set_error(said, "kernel", OtherError::connect_rejected);
}

/// The driver for local disks has the same words, but goes on to say what it does about it. The one
/// for TCP gives the type of its PDU.
bool nvme_timeout(const LogMessage& message, Statement& said) {
  return trimmed(before(message.body, "\"\\")) == "timeout" && contains(message.prefix, " QID ") &&
         contains(message.prefix, "nvme") && !contains(message.prefix, " type ") &&
         set_error(said, "kernel", OtherError::command_timeout);
}

bool siw_terminate(const LogMessage& /*message*/, Statement& said) {
  return set_error(said, "kernel", OtherError::terminate);
}

bool siw_crc(const LogMessage& /*message*/, Statement& said) {
  return set_error(said, "kernel", OtherError::mpa_crc);
}

/// perftest and ibv_rc_pingpong.
bool verbs_example(const LogMessage& message, Statement& said) {
  said.event.vendor_error = leading_number(after(message.body, "syndrom "));
  return contains(message.body, "wr_id") &&
         set_status(said, "verbs", status_at(after(message.body, "status ")));
}

/// SPDK, iSER, SRP and many other programs quote libibverbs' or the kernel's words for a status.
template <std::uint8_t status>
bool quoted_status(const LogMessage& message, Statement& said) {
  said.event.vendor_error = vendor_error_in(message.body);
  return set_status(said, "verbs", status);
}

constexpr Wording all_wordings[] = {
    {"Got completion ", nccl_completion},
    {"Got CQE with error", nccl_failed_qp},
    {"async fatal event", async_event},
    {"Got async ", async_event},
    {"Got non-fatal async", async_event},
    {"ibv_modify_qp failed", nccl_failed_setup},
    {" Port ", nccl_qp},
    {" nranks ", nccl_rank},
    {" via NET/", nccl_channel},
    {"Bootstrap", nccl_socket},
    {"; OOB ", nccl_socket},
    {"(synd 0x", ucx_syndrome},
    {" QP 0x", ucx_qp},
    {"completion with error: ", ucx_verbs},
    {"[rqpn ", ucx_peer},
    {"IB Async event", async_event},
    {"WC error: ", mlx5_completion},
    {"/1: QP ", mlx5_failed_qp},
    {"failed with status ", kernel_completion},
    {"Connect rejected: ", nvme_reject},
    {" timeout", nvme_timeout},
    {"siw: got TERMINATE", siw_terminate},
    {"siw: crc error", siw_crc},
    {"Failed status ", verbs_example},
    {"local protection error", quoted_status<4>, true},
    {"WR flushed", quoted_status<5>, true},
    {"Work Request Flushed Error", quoted_status<5>, true},
    {"remote invalid request error", quoted_status<9>, true},
    {"remote access error", quoted_status<10>, true},
    {"remote operation error", quoted_status<11>, true},
    {"transport retry counter exceeded", quoted_status<12>, true},
    {"RNR retry counter exceeded", quoted_status<13>, true},
};

}  // namespace

std::span<const Wording> wordings() { return all_wordings; }

}  // namespace rdmascope::evidence
