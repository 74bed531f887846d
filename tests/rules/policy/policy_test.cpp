#include "rules/policy/policy.h"

#include <doctest/doctest.h>

#include <fstream>

#include "base/error.h"
#include "support/paths.h"

namespace rdmascope::test {
namespace {

Policy policy_saved_as(const std::string& bytes) {
  const ScratchFolder folder;
  std::ofstream{folder / "site.toml", std::ios::binary} << bytes;
  return load_policy(folder / "site.toml");
}

std::string complaint_about(const std::string& text) {
  try {
    parse_policy(text, "site.toml");
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

}  // namespace

TEST_CASE("a policy gives every kind of setting") {
  const Policy policy = parse_policy(R"(
[fabric]
link_speed = "100G"
data_dscp = [10, "AF31"]
lossless_priorities = [3, 4]
trust = "DSCP"
dscp_to_priority = {26 = 4}
[[exceptions]]
hosts = ["10.0.9.0/24", "store"]
data_dscp = 32
congestion_control = "none"
[hosts]
10.0.1.1 = "store"
"lid:6" = "spine"
[rules]
packet-loss = "off"
pfc-storm = {severity = "warning", min_paused_ms = 2.5}
[budgets]
rnr_naks = 0
[required]
cnps = true
[[waivers]]
rule = "global-pause"
reason = "old switch"
)");
  CHECK(policy.link_speed == 100'000'000'000);
  CHECK(policy.trust == Trust::dscp);
  CHECK(policy.fabric_options().dscp_to_priority[26] == 4);
  CHECK(policy.fabric_options().dscp_to_priority[10] == 3);
  const Address other = Address::ipv4(0x0a000801);
  CHECK(policy.plan_for(other, other).data_dscp == CodeSet{10, 26});
  for (const std::uint32_t excepted : {0x0a0009ffU, 0x0a000101U}) {
    const ClassPlan plan = policy.plan_for(other, Address::ipv4(excepted));
    CHECK(plan.data_dscp == CodeSet{32});
    CHECK(plan.lossless_priorities == CodeSet{3, 4});
    CHECK(plan.congestion_control == CongestionControl::none);
  }
  CHECK(policy.host_names.at(Address::lid(6)) == "spine");
  CHECK(policy.rules.at("packet-loss").severity == Severity::off);
  CHECK(policy.rules.at("pfc-storm").thresholds.at("min_paused_ms") == 2.5);
  CHECK(policy.budgets.at(0).measure == "rnr_naks");
  CHECK(policy.required.at(0).value == 1);
  CHECK(policy.waivers.at(0).reason == "old switch");
}

TEST_CASE("a policy loads as people save it") {
  std::string utf16 = "\xff\xfe";
  for (const char letter : std::string{"[fabric]\r\ndata_dscp = 26\r\n"}) utf16 += {letter, '\0'};
  for (const std::string& bytes : std::vector<std::string>{
           "\xef\xbb\xbf[fabric]\r\ndata_dscp = [26]\r\n", "[fabric]\rdata_dscp = \"26\"", utf16,
           "[fabric]\ndata_dscp\u00a0= [26.0,]  # pasted"}) {
    CHECK(policy_saved_as(bytes).plan.data_dscp == CodeSet{26});
  }
  CHECK_FALSE(policy_saved_as("").plan.data_dscp);
  CHECK_THROWS_AS(policy_saved_as(std::string{"\xd4\xc3\0\0", 4}), InputError);
  CHECK_THROWS_AS(load_policy("/nonexistent/site.toml"), InputError);
}

TEST_CASE("a link speed is read as it is typed, unless that is ambiguous") {
  for (const char* text : {"100G", "100g", "100 Gb/s", "100GbE", "100Gbps", " 100 gbit/s ",
                           "100000Mb/s", "100000000000"}) {
    CHECK(parse_link_speed(text) == 100'000'000'000);
  }
  CHECK(parse_link_speed("2.5G") == 2'500'000'000);
  for (const char* text :
       {"", "fast", "100", "100000", "100GB/s", "0G", "-1G", "100 GHz", "2,5G"}) {
    CHECK_THROWS_AS(parse_link_speed(text), InputError);
  }
}

TEST_CASE("a mistake in a policy gets its line and its cause") {
  const std::pair<const char*, const char*> mistakes[] = {
      {"[fabric]\ndata_dcsp = 26", "did you mean \"data_dscp\"?"},
      {"[fabric]\ndata_dscp = 106", "it means DSCP 26"},
      {"[fabric]\nlink_speed = 100G", "put text in quotes"},
      {"[fabric]\nlink_speed = “100G”", "straight quotes"},
      {"[fabric]\nlink_speed = 100", "needs a unit"},
      {"[fabric]\nlossless_priorities = \"0,0,0,1,0,0,0,0\"", "such as [3]"},
      {"[fabric]\nlossless_priorities = 8", "0 to 7"},
      {"\ndata_dscp = 26", "belongs under [fabric]"},
      {"\n[rules.pfc_storm]", "did you mean \"pfc-storm\"?"},
      {"[rules.pfc-storm]\nmin_pause_ms = 1", "did you mean \"min_paused_ms\"?"},
      {"[rules.pfc-storm]\nmin_paused_ms = -1", "0 or more"},
      {"[rules.pfc-storm]\nseverity = \"fatal\"", "\"warning\""},
      {"[hosts]\ngpu01 = \"10.0.0.1\"", "not an address"},
      {"[[exceptions]]\nhosts = \"10.0.0.0/33\"", "not an address, a subnet"},
      {"\n[[waivers]]\nrule = \"pfc-storm\"", "needs a reason"}};
  for (const auto& mistake : mistakes) {
    const std::string complaint = complaint_about(mistake.first);
    INFO(complaint);
    CHECK(complaint.starts_with("site.toml, line 2: "));
    CHECK(complaint.find(mistake.second) != std::string::npos);
  }
}

}  // namespace rdmascope::test
