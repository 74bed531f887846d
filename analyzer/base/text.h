// Numbers and untrusted text, as people read them.
#pragma once

// Since fmt 11, fmt::join is declared here.
#include <fmt/ranges.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/time.h"

namespace rdmascope {

/// "4,210"
std::string grouped(std::uint64_t number);
/// "1 packet", "4,210 packets". `plural` is for nouns that take more than an "s".
std::string counted(std::uint64_t number, std::string_view noun, std::string_view plural = {});
/// "31%", "0.42%"
std::string percent(double part, double whole);
/// "640 µs", "67.1 ms", "4.29 s"
std::string human_duration(Nanos duration);
/// "512 B", "4.1 kB", "1.5 GB"
std::string human_bytes(double bytes);
/// "97.2 Gb/s"
std::string human_rate(double bits_per_second);
/// "2026-03-01T12:00:00.123456Z"
std::string utc_time(Nanos time);
/// "a", "a and b", "a, b and c"; past `most` items, "a, b and 7 more".
std::string listed(std::span<const std::string> items, std::size_t most = 4);

/// Valid UTF-8 with no control or direction-override characters: those become \xNN.
std::string printable(std::string_view text);
/// Characters in valid UTF-8.
std::size_t display_width(std::string_view text);
/// The choice that takes the fewest edits to reach from `word`.
std::string_view nearest(std::string_view word, std::span<const std::string_view> choices);

}  // namespace rdmascope
