#include "fuzz/harness/script.h"

#include <algorithm>
#include <iterator>

namespace rdmascope::test::fuzz {
namespace {

/// Captured length (2), bytes cut off (2), link type (2), interface, flags, time (8).
constexpr std::size_t scene_header_size = 16;

/// Mostly of the size of a timer: an ACK timeout, a sweep, an idle stream's life.
Nanos any_leap(Random& random) {
  constexpr Nanos units[] = {microsecond, millisecond, second, 60 * second, 3600 * second};
  const Nanos leap = random() % 8 == 0 ? Nanos{1} << random() % 62
                                       : units[random() % std::size(units)] * (1 + random() % 100);
  return random() % 4 == 0 ? -leap : leap;
}

}  // namespace

Script read_script(Bytes input) {
  Script script;
  while (input.size() >= scene_header_size) {
    const std::uint8_t* header = input.data();
    input = input.subspan(scene_header_size);
    const Bytes bytes = input.first(std::min<std::size_t>(load_be16(header), input.size()));
    input = input.subspan(bytes.size());
    script.push_back(
        {{.time = static_cast<Nanos>(load_be64(header + 8) % (latest_time + 1)),
          .bytes = Buffer(bytes.begin(), bytes.end()),
          .link_type = static_cast<LinkType>(load_be16(header + 4)),
          .interface = static_cast<std::uint16_t>(header[6] % 4),
          .wire_length = static_cast<std::uint32_t>(bytes.size() + load_be16(header + 2))},
         (header[7] & 1) != 0});
  }
  return script;
}

Buffer write_script(const Script& script, std::size_t most_bytes) {
  Buffer output;
  for (const auto& [record, check_crcs] : script) {
    const std::size_t size = record.bytes.size();
    if (size > 0xffff || output.size() + scene_header_size + size > most_bytes) break;
    put(output, size, 2);
    put(output, record.wire_length > size ? record.wire_length - size : 0, 2);
    put(output, static_cast<std::uint16_t>(record.link_type), 2);
    put(output, record.interface, 1);
    put(output, check_crcs ? 1 : 0, 1);
    put(output, record.time, 8);
    output.insert(output.end(), record.bytes.begin(), record.bytes.end());
  }
  return output;
}

void mutate_bytes(Buffer& bytes, Random& random) {
  constexpr std::uint8_t extremes[] = {0, 1, 0x7f, 0x80, 0xff, '9', '-', '"'};
  if (bytes.empty()) bytes.push_back(0);
  const std::size_t reach = random() % 3 == 0 ? bytes.size() : 160;
  const auto at = bytes.begin() + random() % std::min(reach, bytes.size());
  const std::ptrdiff_t count = std::min<std::ptrdiff_t>(1 + random() % 4, bytes.end() - at);
  switch (random() % 8) {
    case 0:
      bytes.erase(at, at + count);
      break;
    case 1:
      bytes.insert(at, count, extremes[random() % std::size(extremes)]);
      break;
    case 2:
    case 3:
      std::fill_n(at, count, extremes[random() % std::size(extremes)]);
      break;
    case 4:
      *at = random();
      break;
    default:
      *at ^= 1U << random() % 8;
  }
}

void mutate_script(Script& script, Random& random, const std::function<void(Buffer&)>& change) {
  if (script.empty()) script.emplace_back();
  const auto place = [&] { return script.begin() + random() % script.size(); };
  const auto at = place();
  const auto end = at + std::min<std::ptrdiff_t>(1 + random() % 8, script.end() - at);
  switch (random() % 14) {
    case 0:
      script.erase(at, end);
      break;
    case 1: {
      const Script copies(at, end);
      script.insert(place(), copies.begin(), copies.end());
      break;
    }
    case 2:
      std::iter_swap(at, end - 1);
      break;
    case 3:
      at->record.cut_to(random() % (at->record.bytes.size() + 1));
      break;
    case 4:
    case 7: {
      const Nanos leap = any_leap(random);
      std::for_each(at, script.end(), [&](Scene& scene) {
        Nanos& time = scene.record.time;
        time += std::clamp(leap, -time, latest_time - time);
      });
      break;
    }
    case 5:
      at->record.time = random() % 2 == 0 ? 0 : latest_time;
      break;
    case 6:
      at->check_crcs = !at->check_crcs;
      at->record.interface = random() % 2;
      break;
    default:
      change(at->record.bytes);
  }
}

}  // namespace rdmascope::test::fuzz
