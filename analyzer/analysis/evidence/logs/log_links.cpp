#include "analysis/evidence/logs/log_links.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "analysis/evidence/evidence.h"
#include "base/add_distinct.h"

namespace rdmascope::evidence {
namespace {

/// Clocks differ a little, and a log may cut its times to the second.
constexpr Nanos log_clock_slack = 2 * second;
/// An error is logged one timeout after the last retry, and timeouts reach a minute.
constexpr Nanos longest_logging_lag = 70 * second;
constexpr std::size_t most_streams_of_an_event = 256;

using Addresses = std::set<Address>;

/// The two ends of the connection that failed, as far as the log tells. An empty set is any host.
struct Ends {
  Addresses own;
  Addresses remote;
  std::optional<std::uint32_t> own_qp;
  std::optional<std::uint32_t> remote_qp;

  bool has_qp() const { return own_qp || remote_qp; }
  /// Less than this could fit traffic that has nothing to do with the error.
  bool name_a_connection() const {
    return !remote.empty() || (!own.empty() && has_qp()) || (own_qp && remote_qp);
  }
  bool operator<(const Ends& other) const {
    return std::tie(own, remote, own_qp, remote_qp) <
           std::tie(other.own, other.remote, other.own_qp, other.remote_qp);
  }
};

bool admits(const Addresses& wanted, const Address& address) {
  return wanted.empty() || wanted.contains(address);
}

bool involves(const Finding& finding, const Addresses& wanted) {
  return std::any_of(finding.hosts.begin(), finding.hosts.end(),
                     [&](const Address& host) { return wanted.contains(host); });
}

/// The lower, the better the finding accounts for the error; absent if it does not.
std::optional<std::size_t> fit_of(const Finding& finding, const ErrorKind& kind) {
  const auto found = std::find(kind.rules.begin(), kind.rules.end(), finding.rule);
  if (found == kind.rules.end() || finding.severity < Severity::warning) return std::nullopt;
  const std::string protocol{kind.protocol};
  if (!protocol.empty() && finding.evidence.value("protocol", protocol) != protocol)
    return std::nullopt;
  return static_cast<std::size_t>(found - kind.rules.begin());
}

class LogLinker {
 public:
  LogLinker(const Logs& logs, const CaptureReport& report) : logs_{logs}, report_{report} {
    for (const Stream& stream : report.streams) {
      by_address_[stream.src].push_back(&stream);
      by_address_[stream.dst].push_back(&stream);
      if (stream.transport != Transport::iwarp) by_qp_[stream.dst_qp].push_back(&stream);
      if (stream.transport != Transport::iwarp && stream.src_qp)
        by_qp_[*stream.src_qp].push_back(&stream);
    }
    for (const Finding& finding : report.findings) {
      if (finding.severity < Severity::warning) continue;
      for (const StreamId id : finding.streams) faults_by_stream_[id].push_back(finding.id);
    }
    for (const auto& [author, process] : logs.processes) {
      Addresses& addresses = by_host_[author.host];
      addresses.insert(process.addresses.begin(), process.addresses.end());
      if (!process.socket_address) continue;
      socket_owners_[*process.socket_address].insert(author.host);
      if (by_address_.contains(*process.socket_address)) addresses.insert(*process.socket_address);
    }
  }

  LogLink link(const LogEvent& event) {
    const Ends ends = ends_of(event);
    LogLink link{.outside_by = outside_by(event), .peer = peer_of(event)};
    if (ends.name_a_connection() || ends.has_qp()) {
      tie_by_connection(event, ends, link);
    } else {
      tie_by_host_or_time(event, ends.own, link);
    }
    if (link.streams.size() > most_streams_of_an_event)
      link.streams.resize(most_streams_of_an_event);
    return link;
  }

 private:
  const Addresses& addresses_of(const std::string& host) {
    Addresses& addresses = by_host_[host];
    if (!host.empty() && looked_up_.insert(host).second) {
      for (const auto& [address, name] : report_.names.names) {
        if (same_host_name(name, host)) addresses.insert(address);
      }
    }
    return addresses;
  }

  /// The host that a log says has this socket address; null unless there is just one.
  const std::string* socket_owner(const Address& address) const {
    const auto found = socket_owners_.find(address);
    return found != socket_owners_.end() && found->second.size() == 1 ? &*found->second.begin()
                                                                      : nullptr;
  }

  Ends ends_of(const LogEvent& event) {
    Ends ends{.own_qp = event.local_qp, .remote_qp = event.remote_qp};
    if (event.local_gid) {
      ends.own.insert(*event.local_gid);
    } else if (const auto process = logs_.processes.find(event.author);
               process != logs_.processes.end() && event.local_qp) {
      for (const auto& [address, qp] : process->second.qps) {
        if (qp == event.local_qp) ends.own.insert(address);
      }
    }
    if (ends.own.empty()) ends.own = addresses_of(event.author.host);
    if (event.remote_gid) ends.remote.insert(*event.remote_gid);
    if (event.remote_lid) ends.remote.insert(*event.remote_lid);
    if (ends.remote.empty() && event.socket_peer) {
      if (const std::string* host = socket_owner(*event.socket_peer))
        ends.remote = addresses_of(*host);
      if (by_address_.contains(*event.socket_peer)) ends.remote.insert(*event.socket_peer);
    }
    return ends;
  }

  std::string peer_of(const LogEvent& event) const {
    const std::string* owner = event.socket_peer ? socket_owner(*event.socket_peer) : nullptr;
    const std::optional<Address> address =
        event.remote_lid && !(event.remote_gid && by_address_.contains(*event.remote_gid))
            ? event.remote_lid
            : event.remote_gid;
    if (address && owner != nullptr && !report_.names.names.contains(*address))
      return *owner + " (" + address->text() + ")";
    if (address) return report_.names.label(*address);
    if (owner != nullptr) return *owner;
    return event.socket_peer ? report_.names.label(*event.socket_peer) : "";
  }

  std::optional<Nanos> outside_by(const LogEvent& event) const {
    const Span& span = report_.span;
    if (!event.time || span.empty()) return std::nullopt;
    if (*event.time < span.first.time - log_clock_slack) return *event.time - span.first.time;
    if (*event.time > span.last.time + log_clock_slack) return *event.time - span.last.time;
    return std::nullopt;
  }

  /// Both directions of the connection.
  std::vector<StreamId> find_streams(const Ends& ends) const {
    std::vector<StreamId> sure;
    // An unpaired stream has only one QP number, which may not be the one that the log gives.
    std::vector<StreamId> possible;
    const auto test = [&](const Stream& stream, const Addresses& from, const Addresses& to,
                          std::optional<std::uint32_t> from_qp,
                          std::optional<std::uint32_t> to_qp) {
      if (!admits(from, stream.src) || !admits(to, stream.dst)) return;
      if (stream.transport == Transport::iwarp || !ends.has_qp()) return sure.push_back(stream.id);
      if ((to_qp && to_qp != stream.dst_qp) ||
          (from_qp && stream.src_qp && from_qp != stream.src_qp))
        return;
      (to_qp || stream.src_qp ? sure : possible).push_back(stream.id);
    };
    const auto test_all = [&](const auto& index, const auto& key) {
      const auto found = index.find(key);
      if (found == index.end()) return;
      for (const Stream* stream : found->second) {
        test(*stream, ends.own, ends.remote, ends.own_qp, ends.remote_qp);
        test(*stream, ends.remote, ends.own, ends.remote_qp, ends.own_qp);
      }
    };
    const Addresses& known = ends.remote.empty() ? ends.own : ends.remote;
    for (const Address& address : known) test_all(by_address_, address);
    if (known.empty()) test_all(by_qp_, ends.remote_qp.value_or(ends.own_qp.value_or(0)));
    // Unless one of them is paired, the sure streams may be only one direction.
    if (std::none_of(sure.begin(), sure.end(),
                     [&](StreamId id) { return report_.streams[id].src_qp.has_value(); })) {
      const auto is_sent = [&](StreamId id) { return admits(ends.own, report_.streams[id].src); };
      std::copy_if(possible.begin(), possible.end(), std::back_inserter(sure), is_sent);
    }
    sort_distinct(sure);
    return sure;
  }

  void tie_by_connection(const LogEvent& event, const Ends& ends, LogLink& link) {
    auto known = streams_by_ends_.find(ends);
    if (known == streams_by_ends_.end())
      known = streams_by_ends_.emplace(ends, find_streams(ends)).first;
    const auto fits = [&](std::uint32_t id) {
      return fit_of(report_.findings[id], *event.kind).has_value();
    };
    std::vector<StreamId> failed;
    for (const StreamId id : known->second) {
      const auto faults = faults_by_stream_.find(id);
      if (faults != faults_by_stream_.end() && std::ranges::any_of(faults->second, fits))
        failed.push_back(id);
    }
    if (failed.empty() && !ends.name_a_connection()) return note_alike(event, link);
    // Two hosts have many connections, and without a QP the failed ones are what is meant.
    link.streams = failed.empty() || ends.has_qp() ? known->second : failed;
    for (const StreamId id : link.streams) {
      if (const auto faults = faults_by_stream_.find(id); faults != faults_by_stream_.end())
        for (const std::uint32_t fault : faults->second) add_distinct(link.findings, fault);
    }
    for (const Finding& finding : report_.findings) {
      // A handshake that fails has no stream.
      if (finding.streams.empty() && fits(finding.id) && involves(finding, ends.remote) &&
          (ends.own.empty() || involves(finding, ends.own)))
        link.findings.push_back(finding.id);
    }
    if (link.streams.empty() && link.findings.empty()) return;
    link.tied_by = ends.has_qp() ? "qp" : event.remote_gid || event.remote_lid ? "gid" : "peer";
    conclude(event, link);
  }

  void tie_by_host_or_time(const LogEvent& event, const Addresses& own, LogLink& link) const {
    link.anonymous = own.empty();
    if (own.empty() && !event.time) return note_alike(event, link);
    for (const Finding& finding : report_.findings) {
      const bool in_time =
          !event.time || (*event.time >= finding.span.first.time - log_clock_slack &&
                          *event.time - longest_logging_lag <= finding.span.last.time);
      if (!in_time || !fit_of(finding, *event.kind) || (!own.empty() && !involves(finding, own)))
        continue;
      link.findings.push_back(finding.id);
      for (const StreamId id : finding.streams) {
        const Stream* stream = report_.streams.find(id);
        if (stream != nullptr && (admits(own, stream->src) || admits(own, stream->dst)))
          link.streams.push_back(id);
      }
    }
    sort_distinct(link.streams);
    const auto is_captured = [&](const Address& address) { return by_address_.contains(address); };
    if (link.findings.empty() && !std::ranges::any_of(own, is_captured)) return;
    link.tied_by = own.empty() ? "time" : "host";
    conclude(event, link);
  }

  void note_alike(const LogEvent& event, LogLink& link) const {
    link.anonymous = !event.local_qp;
    for (const Finding& finding : report_.findings) {
      if (fit_of(finding, *event.kind) && link.alike.size() < 4) link.alike.push_back(finding.id);
    }
  }

  void conclude(const LogEvent& event, LogLink& link) const {
    std::vector<std::uint32_t>& ids = link.findings;
    sort_distinct(ids);
    for (std::size_t next = 0; next < ids.size(); ++next) {
      for (const std::uint32_t cause : report_.findings[ids[next]].caused_by) {
        if (std::count(ids.begin(), ids.end(), cause) == 0) ids.push_back(cause);
      }
    }
    const auto order = [&](std::uint32_t id) {
      return std::pair{fit_of(report_.findings[id], *event.kind).value_or(SIZE_MAX), id};
    };
    std::sort(ids.begin(), ids.end(),
              [&](std::uint32_t a, std::uint32_t b) { return order(a) < order(b); });
    if (!ids.empty() && order(ids[0]).first != SIZE_MAX) {
      link.coverage = Coverage::explained;
    } else if (!link.outside_by) {
      link.coverage = Coverage::unexplained;
    }
  }

  const Logs& logs_;
  const CaptureReport& report_;
  std::map<Address, std::vector<const Stream*>> by_address_;
  std::map<std::uint32_t, std::vector<const Stream*>> by_qp_;
  std::map<StreamId, std::vector<std::uint32_t>> faults_by_stream_;
  std::map<std::string, Addresses> by_host_;
  /// The hosts whose entry in `by_host_` has the addresses that the report names too.
  std::set<std::string> looked_up_;
  std::map<Address, std::set<std::string>> socket_owners_;
  std::map<Ends, std::vector<StreamId>> streams_by_ends_;
};

/// A flush follows the error of its own connection, seen from either end, or else the first error
/// of its process.
void find_first_errors(const Logs& logs, std::vector<LogLink>& links) {
  using Writer = std::tuple<LogAuthor, std::size_t, std::optional<std::uint32_t>>;
  const auto writer_of = [](const LogEvent& event) {
    const bool known = !event.author.host.empty();
    return Writer{event.author, known ? 0 : event.file, known ? std::nullopt : event.launcher_rank};
  };
  std::map<Writer, std::size_t> by_writer;
  std::map<std::pair<Address, Address>, std::size_t> by_gids;
  for (std::size_t index = 0; index < links.size(); ++index) {
    const LogEvent& event = logs.events[index];
    if (event.kind->is_flush) continue;
    links[index].first = by_writer.emplace(writer_of(event), index).second;
    if (event.local_gid && event.remote_gid)
      by_gids.emplace(std::minmax(*event.local_gid, *event.remote_gid), index);
  }
  for (std::size_t index = 0; index < links.size(); ++index) {
    const LogEvent& event = logs.events[index];
    if (!event.kind->is_flush) continue;
    const auto own = by_writer.find(writer_of(event));
    const auto same = event.local_gid && event.remote_gid
                          ? by_gids.find(std::minmax(*event.local_gid, *event.remote_gid))
                          : by_gids.end();
    if (own != by_writer.end() && own->second < index) links[index].follows = own->second;
    if (same == by_gids.end()) continue;
    const LogEvent* first = own == by_writer.end() ? nullptr : &logs.events[own->second];
    if (!links[index].follows || first == nullptr || first->remote_gid != event.remote_gid)
      links[index].follows = same->second;
  }
}

}  // namespace

std::vector<LogLink> link_log_events(const Logs& logs, const CaptureReport& report) {
  LogLinker linker{logs, report};
  const std::map<LogAuthor, std::uint32_t> ranks = ranks_in(logs);
  std::vector<LogLink> links;
  links.reserve(logs.events.size());
  for (const LogEvent& event : logs.events) {
    LogLink& link = links.emplace_back(linker.link(event));
    const auto rank = ranks.find(event.author);
    link.rank = rank == ranks.end() ? event.launcher_rank : rank->second;
  }
  find_first_errors(logs, links);
  for (LogLink& link : links) {
    // A flush that says nothing of its own connection is covered as far as its cause is.
    if (!link.follows || !link.anonymous || !link.tied_by.empty()) continue;
    const LogLink& cause = links[*link.follows];
    std::tie(link.coverage, link.tied_by, link.streams, link.findings) =
        std::tie(cause.coverage, cause.tied_by, cause.streams, cause.findings);
  }
  return links;
}

}  // namespace rdmascope::evidence
