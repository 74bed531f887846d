// Wireshark lets a plugin draw nothing, so the graph is the HTML report's, opened in a browser.
#include <fmt/format.h>
#include <glib/gstdio.h>

#include <exception>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "capture/byte_stream.h"
#include "gui/gui.h"
#include "host_file.h"
#include "open_file.h"
#include "report/html/html_report.h"
#include "run/chart_recording.h"
#include "run/diagnose.h"
#include "wireshark_api.h"

namespace rdmascope::plugin {
namespace {

/// They hold what the capture holds, so they are private, and go when the capture is closed.
std::vector<std::string> graph_pages;

void remove_graph_pages() {
  for (const std::string& page : graph_pages) g_unlink(page.c_str());
  graph_pages.clear();
}

const std::string& new_graph_page() {
  char* name = nullptr;
  const int descriptor = g_file_open_tmp("rdmascope-XXXXXX.html", &name, nullptr);
  if (descriptor < 0) throw InputError{fmt::format("cannot write in {}", g_get_tmp_dir())};
  g_close(descriptor, nullptr);
  graph_pages.emplace_back(name);
  g_free(name);
  return graph_pages.back();
}

/// Returns null, or why there is no page. Wireshark keeps no packets, so the file is read again.
[[gnu::noinline]] const char* write_graph_page(const Session& session, const char* capture,
                                               StreamId stream) {
  static std::string failure;
  try {
    const std::string path = capture;
    if (!can_reopen(path)) throw InputError{"the capture cannot be read again; save it first"};
    ChartRecording charts{1};
    RunHooks hooks;
    charts.attach_to(hooks);
    Facts facts = gather_facts(*open_capture(path), session.options(), hooks);
    charts.take_in(facts);
    Report report;
    report.captures.push_back(diagnose(path, std::move(facts), session.options().policy));
    charts.add_to(report.captures.front(), stream);
    const std::string& page = new_graph_page();
    std::ofstream out{page};
    write_html(report, out);
    if (!out.flush()) throw InputError{"cannot write " + page};
    return nullptr;
  } catch (const std::exception& error) {
    failure = error.what();
    return failure.c_str();
  }
}

}  // namespace

void open_stream_graph() {
  const capture_file* file = gui_file();
  const Session* session = current_session();
  if (file == nullptr || file->filename == nullptr || session == nullptr)
    return report_failure("The RDMA stream graph needs an open capture.");
  const StreamId stream = file->current_frame != nullptr
                              ? session->note_of(file->current_frame->num).stream
                              : no_stream;
  if (const char* failure = write_graph_page(*session, file->filename, stream))
    return report_failure("There is no RDMA stream graph: %s", failure);
  char* address = g_filename_to_uri(graph_pages.back().c_str(), nullptr, nullptr);
  if (address == nullptr || !funnel_get_funnel_ops()->browser_open_url(address))
    report_failure("No browser could be started. The graph is in %s", graph_pages.back().c_str());
  g_free(address);
}

void register_stream_graph() {
  funnel_register_menu(
      "RDMA Stream Graph", REGISTER_PACKET_STAT_GROUP_UNSORTED, [](void*) { open_stream_graph(); },
      nullptr, nullptr, false);
  register_cleanup_routine(remove_graph_pages);
}

}  // namespace rdmascope::plugin
