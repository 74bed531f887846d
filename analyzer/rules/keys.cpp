#include "rules/keys.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <algorithm>

namespace rdmascope {
namespace {

std::string plain_key(const Finding& finding) {
  std::string key = finding.rule;
  // A longer list of hosts changes with the window, and so identifies nothing.
  if (finding.hosts_identify && finding.hosts.size() <= 2) {
    for (std::size_t i = 0; i < finding.hosts.size(); ++i)
      key += (i == 0 ? "/" : ">") + finding.hosts[i].text();
  }
  if (finding.priority) key += fmt::format("/priority={}", *finding.priority);
  return finding.variant.empty() ? key : key + "/" + finding.variant;
}

}  // namespace

void assign_keys(std::span<Finding> findings) {
  absl::flat_hash_set<std::string> taken;
  std::vector<Finding*> keyless;
  for (Finding& finding : findings) {
    if (finding.key.empty() || !taken.insert(finding.key).second) keyless.push_back(&finding);
  }
  std::stable_sort(keyless.begin(), keyless.end(), [](const Finding* a, const Finding* b) {
    return a->span.first.frame < b->span.first.frame;
  });
  absl::flat_hash_map<std::string, std::size_t> repeats;
  for (Finding* finding : keyless) {
    const std::string plain = plain_key(*finding);
    finding->key = plain;
    while (!taken.insert(finding->key).second)
      finding->key = fmt::format("{}#{}", plain, ++repeats[plain] + 1);
  }
}

}  // namespace rdmascope
