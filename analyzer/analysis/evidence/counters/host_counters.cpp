#include "analysis/evidence/counters/host_counters.h"

#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "analysis/evidence/text/scan.h"
#include "base/error.h"
#include "base/text.h"

namespace rdmascope::evidence {
namespace {

enum class Step : std::uint8_t { same, rose, wrapped, fell };

struct SamplePair {
  const SampleKey* key;
  const Sample* sample;
  std::uint64_t before;

  std::uint64_t after() const { return sample->value; }
  /// A counter that wraps leaves the top sixteenth of its range for the bottom one.
  Step step() const {
    if (after() >= before) return after() == before ? Step::same : Step::rose;
    const std::uint64_t sixteenth = greatest() / 16;
    // ConnectX counts requests in 32 bits, which a busy port fills within the hour.
    if (!sample->id && before > sixteenth && before <= UINT32_MAX) return Step::wrapped;
    return greatest() - before < sixteenth && after() < sixteenth ? Step::wrapped : Step::fell;
  }
  std::uint64_t greatest() const { return before <= UINT32_MAX ? UINT32_MAX : UINT64_MAX; }
  bool saturated() const {
    const unsigned bits = sample->id ? kind_of(*sample->id).saturating_bits : 0;
    if (bits != 0 && after() == (std::uint64_t{1} << bits) - 1) return true;
    return after() == UINT32_MAX || after() == UINT64_MAX ||
           (after() == UINT16_MAX && before == after());
  }
  std::string text() const {
    return fmt::format("{}{} from {} to {}", sample->name,
                       is_unnamed(key->device) ? "" : " of " + key->device, grouped(before),
                       grouped(after()));
  }
};

std::vector<std::string> devices_in(const Reading& reading) {
  std::set<std::string> names;
  for (const auto& [key, sample] : reading.samples)
    names.insert(is_unnamed(key.device) ? "a device with no name" : key.device);
  return {names.begin(), names.end()};
}

void keep_only_device(const std::string& wanted, const std::string& file, Reading& reading) {
  std::set<std::string> kept;
  const auto is_wanted = [&](const std::string& device) {
    return device == wanted || before(device, "/") == wanted;
  };
  for (const auto& [device, settings] : reading.devices) {
    if (is_wanted(device)) kept.insert(settings.interface);
  }
  const auto unwanted = [&](const std::string& device) {
    return !is_wanted(device) && !kept.contains(device) && !is_unnamed(device);
  };
  const std::vector<std::string> present = devices_in(reading);
  std::erase_if(reading.samples, [&](const auto& entry) { return unwanted(entry.first.device); });
  std::erase_if(reading.devices, [&](const auto& entry) { return unwanted(entry.first); });
  std::erase_if(reading.qps, [&](const ListedQp& qp) { return unwanted(qp.device); });
  std::erase_if(reading.stormed, [&](const auto& queue) { return unwanted(queue.first); });
  if (reading.samples.empty() && !present.empty() && !reading.has_watchdog_table) {
    throw InputError{fmt::format("{}: has no device {}, only {}", file, wanted, listed(present))};
  }
}

/// The same counter in another reading. Where either names no device, each must have only one.
const Sample* counterpart_of(const SampleKey& key, const Reading& own, const Reading& other) {
  const auto only = [&](const Reading& reading) -> const std::pair<const SampleKey, Sample>* {
    const auto alike = [&](auto at) {
      return at != reading.samples.end() && at->first.counter == key.counter &&
             at->first.priority == key.priority;
    };
    const auto first = reading.samples.lower_bound({key.counter, key.priority, ""});
    return alike(first) && !alike(std::next(first)) ? &*first : nullptr;
  };
  if (const auto same = other.samples.find(key); same != other.samples.end()) return &same->second;
  const auto* theirs = only(other);
  if (theirs == nullptr || only(own) == nullptr) return nullptr;
  return is_unnamed(key.device) || is_unnamed(theirs->first.device) ? &theirs->second : nullptr;
}

bool is_watchdog_sample(const Sample& sample) {
  return sample.id == CounterId::watchdog_storms || sample.id == CounterId::watchdog_drops;
}

/// Notes the known counters of `own` that `other` lacks, by device if it lacks all of a device's.
void note_unmatched(const Reading& own, const Reading& other, const std::string& file,
                    HostCounters& host) {
  std::set<std::string> shared;
  std::map<std::string, std::vector<std::string>> lone;
  for (const auto& [key, sample] : own.samples) {
    if (counterpart_of(key, own, other) != nullptr) {
      shared.insert(key.device);
    } else if (sample.id && !(is_watchdog_sample(sample) && other.has_watchdog_table)) {
      lone[key.device].push_back(sample.name);
    }
  }
  std::vector<std::string> missing;
  for (const auto& [device, names] : lone) {
    if (is_unnamed(device)) {
      missing.push_back(listed(names));
    } else {
      missing.push_back(shared.contains(device) ? listed(names) + " of " + device
                                                : "device " + device);
    }
  }
  if (missing.empty()) return;
  host.incomplete = true;
  host.notes.push_back(
      fmt::format("Only {} has {}, so no increase is known there.", file, listed(missing)));
}

/// With no time in the files, their order shows only in which way the counters moved.
void refuse_if_backwards(const std::vector<SamplePair>& pairs, const std::string& first,
                         const std::string& second_file) {
  const SamplePair* fallen = nullptr;
  for (const SamplePair& pair : pairs) {
    if (pair.step() == Step::rose) return;
    if (pair.step() == Step::fell && (fallen == nullptr || pair.sample->id)) fallen = &pair;
  }
  if (fallen == nullptr) return;
  throw InputError{fmt::format(
      "no counter rose from {} to {}, and some fell ({}): either the files are in the wrong order, "
      "which is BEFORE,AFTER, or the counters were reset in between",
      first, second_file, fallen->text())};
}

void add_rises(const std::vector<SamplePair>& pairs, bool rebooted, HostCounters& host) {
  std::set<std::string> reset_devices;
  std::vector<std::string> fallen;
  for (const SamplePair& pair : pairs) {
    if (pair.step() != Step::fell) continue;
    reset_devices.insert(pair.key->device);
    fallen.insert(pair.sample->id && fallen.size() < 8 ? fallen.begin() : fallen.end(),
                  pair.text());
  }
  std::vector<std::string> wrapped;
  std::vector<std::string> saturated;
  for (const SamplePair& pair : pairs) {
    if (!pair.sample->id) continue;
    // Whatever else a reset cleared may since have passed its old value.
    const bool reset = rebooted || reset_devices.contains(pair.key->device);
    Rise rise{*pair.sample->id,           pair.key->priority,        pair.sample->name,
              pair.after() - pair.before, reset || pair.saturated(), {pair.key->device}};
    if (rebooted || (reset && pair.after() < pair.before)) {
      rise.count = pair.after();
    } else if (pair.step() == Step::wrapped) {
      rise.count &= pair.greatest();
      wrapped.push_back(pair.text());
    }
    // On a port that has been up for long, these two are often full, and they count no fault.
    if (rise.id != CounterId::transmit_waits && rise.id != CounterId::packets_received) {
      if (pair.saturated()) saturated.push_back(pair.text());
      host.incomplete |= rise.at_least;
    }
    host.rises.push_back(std::move(rise));
  }
  if (rebooted) {
    host.notes.emplace_back(
        "It rebooted between the readings, which reset its counters. Only what it has counted "
        "since is known.");
  } else if (!fallen.empty()) {
    host.notes.push_back(fmt::format(
        "Counters were reset between the readings ({}), so the increases on that device are only "
        "lower bounds.",
        listed(fallen, 2)));
  }
  if (!wrapped.empty())
    host.notes.push_back(fmt::format("Taken to have wrapped once: {}.", listed(wrapped, 2)));
  if (!saturated.empty()) {
    host.notes.push_back(fmt::format("Saturated, and so unable to show more until cleared: {}.",
                                     listed(saturated, 2)));
  }
}

void add_identity(const Reading& before, Reading& after, HostCounters& host) {
  host.devices = std::move(after.devices);
  host.devices.insert(before.devices.begin(), before.devices.end());
  host.stormed = std::move(after.stormed);
  // A job that failed has gone by the second reading, and its QPs with it.
  host.qps = std::move(after.qps);
  std::set<std::tuple<std::string, std::uint32_t, std::optional<std::uint32_t>>> known;
  for (const ListedQp& qp : host.qps) known.emplace(qp.device, qp.local, qp.remote);
  host.qps.insert(host.qps.end(), before.qps.begin(), before.qps.end());
  host.qps.erase(std::remove_if(host.qps.end() - std::ssize(before.qps), host.qps.end(),
                                [&](const ListedQp& qp) {
                                  return known.contains({qp.device, qp.local, qp.remote});
                                }),
                 host.qps.end());

  std::set<Address> own;
  for (const auto& [device, settings] : host.devices)
    own.insert(settings.addresses.begin(), settings.addresses.end());
  const std::optional<Address> given = Address::parse(host.host);
  host.name = given ? after.host_name : host.host;
  if (given) {
    host.addresses.push_back(*given);
    // iWARP's GIDs are Ethernet addresses, and InfiniBand's are all link-local.
    const bool routed = std::any_of(own.begin(), own.end(),
                                    [](const Address& address) { return address.is_ipv4(); });
    if (own.erase(*given) == 0 && routed) {
      host.notes.push_back(
          fmt::format("None of the ports in its files has the address {}.", given->text()));
    }
  }
  // Reports call a host by its first address, and every RoCE port also has a link-local one.
  for (const bool link_local : {false, true}) {
    std::copy_if(own.begin(), own.end(), std::back_inserter(host.addresses),
                 [&](const Address& address) { return address.is_link_local() == link_local; });
  }
}

}  // namespace

HostCounters compare_readings(const CounterFiles& files, Reading before, Reading after) {
  HostCounters host{.host = printable(files.host)};
  std::string earlier = printable(files.before);
  std::string later = printable(files.after);
  if (!before.host_name.empty() && !after.host_name.empty() &&
      !same_host_name(before.host_name, after.host_name)) {
    throw InputError{fmt::format("{} is a snapshot of {}, but {} is of {}", earlier,
                                 before.host_name, later, after.host_name)};
  }
  if (!files.device.empty()) {
    keep_only_device(printable(files.device), earlier, before);
    keep_only_device(printable(files.device), later, after);
  }
  if (before.time && after.time) {
    if (*before.time > *after.time) {
      host.notes.push_back(fmt::format(
          "The files were given in the wrong order: {} is the earlier, and was taken as such.",
          later));
      std::swap(before, after);
      std::swap(earlier, later);
    }
    host.interval = {before.time.value_or(0), after.time.value_or(0)};
  }
  std::vector<SamplePair> pairs;
  for (const auto& [key, sample] : after.samples) {
    if (const Sample* old = counterpart_of(key, after, before)) {
      pairs.push_back({&key, &sample, old->value});
    } else if (is_watchdog_sample(sample) && before.has_watchdog_table) {
      pairs.push_back({&key, &sample, 0});
    }
  }
  const auto is_watchdog = [](const auto& entry) { return is_watchdog_sample(entry.second); };
  if (after.has_watchdog_table &&
      std::none_of(after.samples.begin(), after.samples.end(), is_watchdog)) {
    if (std::any_of(before.samples.begin(), before.samples.end(), is_watchdog)) {
      throw InputError{fmt::format(
          "{} lists the watchdog's storms and {} lists none: either the files are in the wrong "
          "order, which is BEFORE,AFTER, or the counters were reset in between",
          earlier, later)};
    }
    if (before.has_watchdog_table)
      host.rises.push_back({CounterId::watchdog_storms, {}, "storms detected", 0, false, {"#1"}});
  }
  if (pairs.empty() && !before.samples.empty() && !after.samples.empty()) {
    throw InputError{
        fmt::format("{} and {} share no counter of any device: one has {}, the other {}", earlier,
                    later, listed(devices_in(before)), listed(devices_in(after)))};
  }
  const bool rebooted =
      !before.boot_id.empty() && !after.boot_id.empty() && before.boot_id != after.boot_id;
  if (!host.interval) refuse_if_backwards(pairs, earlier, later);
  add_rises(pairs, rebooted, host);
  note_unmatched(before, after, earlier, host);
  note_unmatched(after, before, later, host);
  for (const Reading* reading : {&before, &after}) {
    for (const std::string& problem : reading->problems)
      host.notes.push_back(fmt::format("Passed over: {}.", problem));
    host.incomplete |= !reading->problems.empty();
  }
  add_identity(before, after, host);
  return host;
}

void merge_into(HostCounters& host, HostCounters more) {
  std::set<std::tuple<CounterId, std::optional<std::uint8_t>, std::vector<std::string>>> known;
  for (const Rise& rise : host.rises) known.emplace(rise.id, rise.priority, rise.devices);
  for (Rise& rise : more.rises) {
    // Tables with no name that come from different files are of different devices.
    if (is_unnamed(rise.devices[0]) || !known.contains({rise.id, rise.priority, rise.devices}))
      host.rises.push_back(std::move(rise));
  }
  for (const Address& address : more.addresses) {
    if (std::count(host.addresses.begin(), host.addresses.end(), address) == 0)
      host.addresses.push_back(address);
  }
  if (host.name.empty()) host.name = more.name;
  if (host.interval != more.interval) host.interval.reset();
  host.devices.merge(more.devices);
  host.stormed.merge(more.stormed);
  host.qps.insert(host.qps.end(), more.qps.begin(), more.qps.end());
  host.notes.insert(host.notes.end(), more.notes.begin(), more.notes.end());
  host.incomplete |= more.incomplete;
}

std::optional<Rise> HostCounters::total(CounterId id, std::optional<std::uint8_t> priority,
                                        std::optional<Address> address) const {
  // The ports and interfaces that are known to carry only other addresses.
  std::set<std::string> carrying;
  std::set<std::string> others;
  for (const auto& [device, settings] : devices) {
    if (!address || settings.addresses.empty()) continue;
    (settings.addresses.contains(*address) ? carrying : others)
        .insert({device, settings.interface});
  }
  std::optional<Rise> sum;
  for (const Rise& rise : rises) {
    if (rise.id != id || (priority && rise.priority != priority)) continue;
    const std::string& device = rise.devices[0];
    if (!carrying.empty() && others.contains(device) && !carrying.contains(device)) continue;
    if (!sum) sum = Rise{id, rise.priority, rise.name};
    if (sum->count == 0 && rise.count != 0) {
      sum->name = rise.name;
      sum->priority = rise.priority;
    }
    sum->count += std::min(rise.count, UINT64_MAX - sum->count);
    sum->at_least |= rise.at_least;
    if (rise.count != 0 && !is_unnamed(device) &&
        std::count(sum->devices.begin(), sum->devices.end(), device) == 0)
      sum->devices.push_back(device);
  }
  return sum;
}

const DeviceSettings* HostCounters::settings_for(const Address& address) const {
  const auto has_qos = [](const DeviceSettings& each) {
    return each.pfc || !each.dscp_to_priority.empty();
  };
  for (const auto& [device, settings] : devices) {
    if (!settings.addresses.contains(address)) continue;
    const auto beneath = devices.find(settings.interface);
    if (beneath != devices.end() && has_qos(beneath->second)) return &beneath->second;
  }
  // Output of dcb or mlnx_qos that was saved by hand names no device.
  const auto unnamed = devices.find("#1");
  return unnamed != devices.end() && has_qos(unnamed->second) ? &unnamed->second : nullptr;
}

std::vector<Address> HostCounters::addresses_among(const HostNames& names) const {
  std::vector<Address> all = addresses;
  if (Address::parse(host)) return all;
  for (const auto& [address, other] : names.names) {
    if (same_host_name(other, host) && std::count(all.begin(), all.end(), address) == 0)
      all.push_back(address);
  }
  return all;
}

std::string HostCounters::label(const HostNames& names) const {
  const std::optional<Address> given = Address::parse(host);
  return given ? names.label(*given) : host;
}

bool same_host_name(std::string_view a, std::string_view b) {
  if (a.size() > b.size()) std::swap(a, b);
  return !a.empty() && absl::EqualsIgnoreCase(std::string{a}, std::string{b.substr(0, a.size())}) &&
         (a.size() == b.size() || b[a.size()] == '.' || b[a.size()] == ' ');
}

}  // namespace rdmascope::evidence
