#include "wire/management/datagram.h"

#include <fmt/format.h>

#include "wire/management/administration.h"
#include "wire/management/performance.h"
#include "wire/management/vendor.h"

namespace rdmascope {

std::string MadTopic::name() const {
  const auto named = [&](std::string_view prefix, std::span<const ValueName> names,
                         std::string_view family) {
    const std::string_view known = name_of(names, attribute);
    return known.empty() ? fmt::format("{} attribute {:#06x}", family, attribute)
                         : fmt::format("{}{}", prefix, known);
  };
  switch (management_class) {
    case mad::lid_routed:
    case mad::directed_route:
      return named("", smp::attribute_names, is_vendor_specific() ? "vendor SMP" : "SMP");
    case mad::subnet_administration:
      return named("SA ", sa::attribute_names, "SA");
    case mad::performance:
      return named("", perf::attribute_names, "performance");
    default:
      break;
  }
  const std::string_view tool = name_of(vendor_mad::open_fabrics_classes, management_class);
  if (oui == vendor_mad::open_fabrics && !tool.empty()) return std::string{tool};
  const std::string_view family = name_of(mad::class_names, management_class);
  if (!family.empty()) return named("", {}, family);
  return named(
      "", {},
      fmt::format("{}class {:#04x}", is_vendor_specific() ? "vendor " : "", management_class));
}

bool MadTopic::is_vendor_specific() const {
  const bool is_smp =
      management_class == mad::lid_routed || management_class == mad::directed_route;
  return is_smp ? attribute >= smp::id::first_vendor
                : vendor_mad::is_vendor_class(management_class);
}

MadTopic Datagram::topic() const {
  MadTopic topic{is_smp() ? std::uint8_t{mad::lid_routed} : management_class(), attribute()};
  if (vendor_mad::has_oui(management_class()) &&
      at(0, vendor_mad::data_at(management_class())) != nullptr) {
    topic.oui = get<vendor_mad::oui>();
  }
  return topic;
}

std::optional<DirectedRoute> Datagram::route() const {
  const std::size_t hops = get<smp::directed::hop_count>();
  const std::uint8_t* exits = at(smp::directed::initial_path_at + 1, hops);
  if (hops > smp::directed::most_hops || exits == nullptr) return std::nullopt;
  const std::uint8_t* entries = at(smp::directed::return_path_at + 1, hops);
  return DirectedRoute{{exits, hops}, {entries, entries == nullptr ? 0 : hops}};
}

std::string route_text(Bytes ports) {
  std::string text = "0";
  for (const std::uint8_t port : ports) text += fmt::format(",{}", port);
  return text;
}

}  // namespace rdmascope
