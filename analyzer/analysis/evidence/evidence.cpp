#include "analysis/evidence/evidence.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "analysis/evidence/counters/counter_files.h"
#include "analysis/evidence/logs/log_reader.h"
#include "base/error.h"
#include "base/text.h"

namespace rdmascope::evidence {
namespace {

void add_counter_files(const CounterFiles& files, std::vector<HostCounters>& hosts) {
  Reading earlier = load_reading(files.before);
  HostCounters host = compare_readings(files, std::move(earlier), load_reading(files.after));
  const auto same = std::find_if(hosts.begin(), hosts.end(), [&](const HostCounters& other) {
    return other.host == host.host;
  });
  if (same == hosts.end()) {
    hosts.push_back(std::move(host));
  } else {
    merge_into(*same, std::move(host));
  }
}

struct Claims {
  std::set<std::string> names;
  std::set<std::optional<std::uint32_t>> ranks;
};

}  // namespace

Evidence load_evidence(const std::vector<std::string>& logs,
                       const std::vector<CounterFiles>& counters) {
  Evidence loaded{.has_logs = !logs.empty(), .has_counters = !counters.empty()};
  LogReader reader;
  std::set<std::string> read;
  for (const std::string& path : logs) {
    try {
      if (std::error_code ignored; std::filesystem::is_directory(path, ignored))
        throw InputError{printable(path) + ": this folder holds no log"};
      if (read.insert(path).second) reader.read(open_bytes(path), path);
    } catch (const InputError& error) {
      loaded.errors.emplace_back(error.what());
    }
  }
  loaded.logs = std::move(reader).finish();
  for (const CounterFiles& files : counters) {
    try {
      add_counter_files(files, loaded.hosts);
    } catch (const InputError& error) {
      loaded.errors.push_back("counters of " + printable(files.host) + ": " + error.what());
    }
  }
  return loaded;
}

std::map<LogAuthor, std::uint32_t> ranks_in(const Logs& logs) {
  std::map<std::uint32_t, std::set<std::string>> hosts_by_rank;
  std::map<std::uint32_t, std::size_t> launched;
  for (const auto& [author, process] : logs.processes) {
    if (process.rank) hosts_by_rank[*process.rank].insert(author.host);
    if (process.launcher_rank) ++launched[*process.launcher_rank];
  }
  std::map<LogAuthor, std::uint32_t> ranks;
  for (const auto& [author, process] : logs.processes) {
    // A job that never opens a communicator of all its ranks has a rank 0 in each group.
    if (process.rank && hosts_by_rank[*process.rank].size() == 1) {
      ranks[author] = *process.rank;
    } else if (process.launcher_rank && launched[*process.launcher_rank] == 1) {
      ranks[author] = *process.launcher_rank;
    }
  }
  return ranks;
}

HostNames names_from(const Evidence& evidence, const Facts& facts) {
  std::set<Address> present;
  for (const Stream& stream : facts.streams) present.insert({stream.src, stream.dst});
  for (const ClassTraffic& traffic : facts.fabric.classes) {
    if (traffic.cargo != Cargo::other) present.insert({traffic.src, traffic.dst});
  }
  const std::map<LogAuthor, std::uint32_t> ranks = ranks_in(evidence.logs);
  // All the ranks of a host share its socket address, so a GID says more.
  std::map<Address, Claims> by_gid;
  std::map<Address, Claims> by_socket;
  for (const auto& [author, process] : evidence.logs.processes) {
    const auto rank = ranks.find(author);
    const auto claim = [&, &name = author.host](Claims& claims) {
      claims.names.insert(name);
      claims.ranks.insert(rank == ranks.end() ? std::nullopt : std::optional{rank->second});
    };
    for (const Address& address : process.addresses) claim(by_gid[address]);
    if (process.socket_address) claim(by_socket[*process.socket_address]);
  }
  by_gid.merge(by_socket);
  HostNames names;
  for (const auto& [address, claims] : by_gid) {
    if (claims.names.size() != 1 || !present.contains(address)) continue;
    names.names[address] = *claims.names.begin();
    const std::optional<std::uint32_t> rank = *claims.ranks.begin();
    if (rank && claims.ranks.size() == 1) names.ranks[address] = *rank;
  }
  for (const HostCounters& host : evidence.hosts) {
    for (const Address& address : host.addresses) {
      if (!host.name.empty() && present.contains(address)) names.names.emplace(address, host.name);
    }
  }
  return names;
}

}  // namespace rdmascope::evidence
