#include <fmt/format.h>

#include "base/text.h"
#include "report/sections/sections.h"

namespace rdmascope {
namespace {

constexpr std::size_t most_connections_listed = 1'000;

std::string_view state_of(const Connection& connection) {
  if (connection.rejected.frame != 0) return "rejected";
  if (connection.disconnected.frame != 0) return "disconnected";
  if (connection.ready.frame != 0 || connection.client_stream != no_stream) return "established";
  return connection.replies ? "accepted" : "requested";
}

std::optional<Nanos> setup_time(const Connection& connection) {
  if (connection.ready.frame == 0 || !connection.requests) return std::nullopt;
  return Span{connection.requests.span.first, connection.ready}.duration();
}

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json end_json(const Address& host, std::uint32_t qp, std::optional<std::uint32_t> psn,
              StreamId stream, int rnr_retry, int read_depth) {
  return {{"address", host.text()},    {"qp", qp},
          {"start_psn", or_null(psn)}, {"stream", stream != no_stream ? Json(stream) : Json()},
          {"rnr_retry", rnr_retry},    {"read_depth", read_depth}};
}

Json connection_json(const Connection& c) {
  const std::optional<Nanos> setup = setup_time(c);
  return {{"state", state_of(c)},
          {"first_frame", c.first_frame()},
          {"service_id", fmt::format("{:#018x}", c.service_id)},
          {"port", or_null(c.port)},
          {"client", end_json(c.client, c.client_qp, c.client_psn, c.client_stream,
                              c.client_rnr_retry, c.client_read_depth)},
          {"server", end_json(c.server, c.server_qp, c.server_psn, c.server_stream,
                              c.server_rnr_retry, c.server_read_depth)},
          {"mtu", c.mtu},
          {"timeout_exponent", c.ack_timeout},
          {"retry_count", c.retry_count},
          {"setup_s", setup ? Json(to_seconds(*setup)) : Json()}};
}

}  // namespace

void add_connection_section(const Facts& facts, CaptureReport& report) {
  Table table{"Connections",
              {"Client", "Server", "Service", "QPs", "MTU", "Timeout", "Retries", "READ depths",
               "Set-up", "State"},
              {}};
  std::uint64_t count = 0;
  for (const Connection& c : facts.transport.connections) {
    if (c.lookup || ++count > most_connections_listed) continue;
    const std::optional<Nanos> setup = setup_time(c);
    table.rows.push_back(
        {report.names.label(c.client), report.names.label(c.server),
         c.port ? fmt::format("port {}", *c.port) : fmt::format("{:#x}", c.service_id),
         c.server_qp != 0 ? fmt::format("{:#x}, {:#x}", c.client_qp, c.server_qp)
                          : fmt::format("{:#x}", c.client_qp),
         c.mtu != 0 ? std::to_string(c.mtu) : "-", std::to_string(c.ack_timeout),
         std::to_string(c.retry_count),
         fmt::format("{}, {}", c.client_read_depth, c.server_read_depth),
         setup ? human_duration(*setup) : "-", std::string{state_of(c)}});
    const StreamId stream = c.client_stream != no_stream ? c.client_stream : c.server_stream;
    table.subjects.push_back(
        {.stream = stream, .span = stream == no_stream ? c.requests.span : Span{}});
    report.details["connections"].push_back(connection_json(c));
  }
  count += facts.transport.connections_not_listed;
  if (count > most_connections_listed) {
    report.details["connections_not_listed"] = count - most_connections_listed;
    table.title +=
        fmt::format(", the first {} of {}", grouped(most_connections_listed), grouped(count));
  }
  if (count != 0) report.tables.push_back(std::move(table));
}

}  // namespace rdmascope
