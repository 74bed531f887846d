#include "analysis/evidence/queue_pairs.h"

#include <map>
#include <set>
#include <utility>

namespace rdmascope::evidence {
namespace {

using QpPlace = std::pair<Address, std::uint32_t>;

/// QP numbers recur, so one place may have several.
struct QpIndex {
  std::multimap<QpPlace, OwnedQp> by_own_number;
  /// By a host's address and the number of the QP at the other end, the host's own numbers.
  std::map<QpPlace, std::set<std::uint32_t>> by_remote_number;
};

/// Those of the ports that carry `address`, or all if the files do not say which do.
std::vector<const ListedQp*> qps_at(const HostCounters& host, const Address& address) {
  std::set<std::string> ports;
  for (const auto& [device, settings] : host.devices) {
    if (settings.addresses.contains(address)) ports.insert(device);
  }
  std::vector<const ListedQp*> qps;
  for (const ListedQp& qp : host.qps) {
    // QPs 0 and 1 are the kernel's, for management.
    if (qp.local > 1 && (ports.empty() || ports.contains(qp.device))) qps.push_back(&qp);
  }
  return qps;
}

void index_listed_qps(const HostCounters& host, const Address& address, QpIndex& index) {
  for (const ListedQp* qp : qps_at(host, address)) {
    index.by_own_number.emplace(
        QpPlace{address, qp->local},
        OwnedQp{address, qp->local, qp->remote, host.name, qp->process, qp->pid, {}, qp->state});
    if (const auto remote = qp->remote)
      index.by_remote_number[{address, *remote}].insert(qp->local);
  }
}

void index_logged_qps(const Logs& logs, const std::set<Address>& present, QpIndex& index) {
  const std::map<LogAuthor, std::uint32_t> ranks = ranks_in(logs);
  for (const auto& [author, process] : logs.processes) {
    for (const QpPlace& place : process.qps) {
      if (!present.contains(place.first)) continue;
      auto entry = index.by_own_number.find(place);
      // A container has process ids of its own, so a list's and a log's need not agree.
      if (index.by_own_number.count(place) != 1 || entry->second.state.empty()) {
        entry = index.by_own_number.emplace(
            place, OwnedQp{.address = place.first, .qp = place.second, .pid = author.pid});
      }
      entry->second.host = author.host;
      if (const auto rank = ranks.find(author); rank != ranks.end())
        entry->second.rank = rank->second;
    }
  }
}

/// The QPs from which the lists say that a stream may come. The receiver's list is the surer: the
/// sender may talk to QPs of the same number on several hosts.
std::set<std::uint32_t> listed_sources(const Stream& stream, const QpIndex& index) {
  std::set<std::uint32_t> sources;
  for (auto [at, end] = index.by_own_number.equal_range({stream.dst, stream.dst_qp}); at != end;
       ++at) {
    if (const auto remote = at->second.remote_qp) sources.insert(*remote);
  }
  const auto senders = index.by_remote_number.find({stream.src, stream.dst_qp});
  return sources.empty() && senders != index.by_remote_number.end() ? senders->second : sources;
}

void add_stream_to(const QpPlace& place, std::optional<std::uint32_t> other_qp, StreamId id,
                   QpIndex& index) {
  for (auto [at, end] = index.by_own_number.equal_range(place); at != end; ++at) {
    OwnedQp& qp = at->second;
    if (!qp.remote_qp || !other_qp || qp.remote_qp == other_qp) qp.streams.push_back(id);
  }
}

}  // namespace

std::shared_ptr<const KnownConnections> known_connections(const Evidence& evidence,
                                                          const HostNames& names) {
  auto known = std::make_shared<KnownConnections>();
  for (const HostCounters& host : evidence.hosts) {
    for (const Address& address : host.addresses_among(names)) {
      for (const ListedQp* qp : qps_at(host, address)) {
        if (qp->remote) known->add(address, qp->local, qp->remote.value_or(0));
      }
    }
  }
  return known->empty() ? nullptr : known;
}

QpOwners find_qp_owners(const Evidence& evidence, const HostNames& names, Streams& streams) {
  std::set<Address> present;
  for (const Stream& stream : streams) present.insert({stream.src, stream.dst});
  QpIndex index;
  for (const HostCounters& host : evidence.hosts) {
    for (const Address& address : host.addresses_among(names)) {
      if (present.contains(address)) index_listed_qps(host, address, index);
    }
  }
  index_logged_qps(evidence.logs, present, index);

  QpOwners owners;
  for (const Stream& stream : streams) {
    // iWARP has no QP numbers on the wire.
    if (stream.transport == Transport::iwarp) continue;
    const std::set<std::uint32_t> sources = stream.transport == Transport::ud
                                                ? std::set<std::uint32_t>{}
                                                : listed_sources(stream, index);
    if (!stream.src_qp && sources.size() == 1) {
      streams[stream.id].src_qp = *sources.begin();
      streams[stream.id].pairing = Pairing::inferred;
      owners.settled.push_back(stream.id);
    } else if (stream.src_qp && !sources.empty() && !sources.contains(*stream.src_qp)) {
      owners.disputed.push_back(stream.id);
    }
    add_stream_to({stream.dst, stream.dst_qp}, stream.src_qp, stream.id, index);
    if (stream.src_qp) add_stream_to({stream.src, *stream.src_qp}, stream.dst_qp, stream.id, index);
  }
  for (auto& [place, qp] : index.by_own_number) {
    if (!qp.streams.empty() || qp.state.empty()) owners.qps.push_back(std::move(qp));
  }
  return owners;
}

}  // namespace rdmascope::evidence
