// What the page can ask for. page/api.js has the types of the answers.

#include <fmt/format.h>

#include <cmath>
#include <cstdint>
#include <nlohmann/json.hpp>

#include "conebeam/cancel.hpp"
#include "conebeam/error.hpp"
#include "io/text.hpp"
#include "job/options/table.hpp"
#include "viewer/page_options.hpp"
#include "viewer/session.hpp"

namespace conebeam::viewer {
namespace {

using Json = nlohmann::json;

/// The parameters of a request. Each getter throws InputError for one that is absent or bad.
class Query {
 public:
  explicit Query(const Fields& fields) : fields_(fields) {}

  [[nodiscard]] bool has(const char* name) const { return fields_.contains(name); }

  [[nodiscard]] const std::string& text(const char* name) const {
    if (fields_.count(name) != 1) throw InputError(fmt::format("the request needs one {}", name));
    return fields_.find(name)->second;
  }

  [[nodiscard]] double number(const char* name) const {
    const std::optional<double> value = parse_number(text(name));
    if (!value || !(std::abs(*value) < 1e15))
      throw InputError(fmt::format("{} is no number", name));
    return *value;
  }

  /// Returns an index from 0 to below `count`, or 0 if the parameter is absent.
  [[nodiscard]] Index index(const char* name, Index count) const {
    const double value = has(name) ? number(name) : 0;
    if (value < 0 || value >= double(count))
      throw InputError(fmt::format("there is no such {}", name));
    return Index(value);
  }

  /// The name that the page has given to the pane that makes the request.
  [[nodiscard]] std::string pane() const { return has("pane") ? text("pane") : ""; }

  [[nodiscard]] ScanOptions edits() const {
    ScanOptions options;
    for (auto [field, end] = fields_.equal_range("set"); field != end; ++field) {
      set_from_page(options, field->second);
    }
    return options;
  }

  [[nodiscard]] PlaneQuery plane() const {
    PlaneQuery query{int(index("axis", 3)), number("at"), {}, {number("width"), number("height")}};
    if (has("u0")) query.box = {number("u0"), number("u1"), number("v0"), number("v1")};
    return query;
  }

 private:
  const Fields& fields_;
};

/// Names and headers need not be UTF-8.
std::string json_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Response answer(const Json& json) { return {200, json_text(json), "application/json"}; }

Json json_of(Vec3 v) { return {v.x, v.y, v.z}; }

Json json_of(const Grid& grid) {
  return {{"size", grid.size},
          {"voxel", json_of(grid.voxel)},
          {"center", json_of(grid.center)},
          {"axes", {json_of(grid.axes[0]), json_of(grid.axes[1]), json_of(grid.axes[2])}}};
}

Json json_of(const ScanOptions& options) {
  Json values = Json::object();
  for (const auto& [name, text] : option_texts(options)) values[std::string(name)] = text;
  return values;
}

Json messages_of(const std::vector<std::string>& notes, const std::vector<Diagnostic>& found) {
  Json messages = Json::array();
  for (const Diagnostic& diagnostic : found) {
    messages.push_back({{"kind", to_string(diagnostic.severity)}, {"text", diagnostic.text()}});
  }
  for (const std::string& note : notes) messages.push_back({{"kind", "note"}, {"text", note}});
  return messages;
}

LiveScan& scan_of(Session& session) {
  if (!session.scan) throw InputError("the viewer has no scan");
  return *session.scan;
}

Response get_contents(Session& session, const Query& /*query*/) {
  Json volumes = Json::array();
  for (const OpenedVolume& volume : session.volumes) {
    volumes.push_back({{"name", volume.name},
                       {"format", volume.info.format + ", " + to_string(volume.info.type)},
                       {"grid", json_of(volume.images.grid)},
                       {"spaced", volume.has_spacing},
                       {"phases", volume.images.phases},
                       {"unit", to_string(volume.info.unit)},
                       {"messages", messages_of(volume.notes, {})}});
  }
  Json options = Json::array();
  for (const OptionInfo& option : list_options()) {
    if (!page_may_set(option)) continue;
    options.push_back({{"group", option.group},
                       {"name", option.name},
                       {"value", option.value},
                       {"help", option.help}});
  }
  return answer({{"name", session.name},
                 {"folder", session.folder.string()},
                 {"volumes", volumes},
                 {"options", options}});
}

/// Images, the grid on which they are shown, and what else the page is told of them.
struct Shown {
  Images images;
  Grid grid = images.grid;
  Json about = Json::object();
};

Shown shown_volume(Session& session, const Query& query, int axis) {
  const Index which = query.index("volume", std::ssize(session.volumes));
  const Images& own = session.volumes[which].images;
  const Grid& grid = session.volumes.front().images.grid;
  if (!query.has("maxima")) return {own, grid};
  const auto* const parallel = std::ranges::find_if(
      own.grid.axes, [&](Vec3 way) { return norm(cross(way, grid.axes.at(axis))) < 1e-3; });
  if (parallel == own.grid.axes.end()) {
    throw InputError("this volume leans against the first, so their maxima cannot be compared");
  }
  const auto along = parallel - own.grid.axes.begin();
  const std::scoped_lock lock(session.maxima_mutex);
  if (session.maxima.empty()) throw InputError("the maxima have not been found yet");
  Images projection = session.maxima[which].at(along);
  // The projection is made thick enough to contain the plane, wherever the plane lies.
  Vec3& voxel = projection.grid.voxel;
  const double reach =
      2 * (norm(grid.center - own.grid.center) + double(grid.size.at(axis)) * grid.voxel[axis]);
  voxel = voxel + reach * Vec3{double(along == 0), double(along == 1), double(along == 2)};
  return {projection, grid};
}

Shown shown_views(Session& session, const Query& query) {
  const auto scan = scan_of(session).opened(query.edits());
  const auto [columns, rows] = scan->geometry.detector();
  const auto grid_of = [&, columns = columns, rows = rows](Index images) {
    return ImageInfo{.size = {columns, rows, images}}.grid();
  };
  const std::string& source = query.text("source");
  if (source == "views" || source == "integrals") {
    Images views{grid_of(scan->geometry.view_count()), scan->projections};
    if (source == "integrals" && scan->exposure) views.exposure = {scan, &*scan->exposure};
    return {views};
  }
  if (source != "flat" && source != "dark") throw InputError("there is no such source");
  if (!scan->exposure) throw InputError("the views are line integrals, with no flat or dark");
  std::vector<float> image = source == "flat" ? scan->exposure->flat : scan->exposure->dark;
  const Json about{{"uniform", image.size() == 1}};
  image.resize(columns * rows, image.front());
  return {images_in_memory(grid_of(1), std::move(image)), grid_of(1), about};
}

Shown shown_slice(Session& session, const Query& query, const PlaneQuery& plane,
                  const std::function<bool()>& cancelled) {
  if (plane.axis != 2) throw InputError("a live slice lies across the rotation axis");
  const auto slice = scan_of(session).slice(query.edits(), plane.at, cancelled);
  Json seconds = Json::object();
  for (const TimePart& part : slice->times) seconds[part.name] = part.seconds;
  return {slice->images,
          slice->whole,
          {{"values", json_of(slice->options)},
           {"columns", slice->detector.columns},
           {"device", slice->device},
           {"spaced", slice->has_spacing},
           {"posed", scan_of(session).states_poses()},
           {"seconds", seconds},
           {"messages", messages_of(slice->notes, slice->diagnostics)}}};
}

/// The answer is the length of a JSON header in four bytes, that header, and the values as floats.
Response get_plane(Session& session, const Query& query) {
  const PlaneQuery wanted = query.plane();
  ReadingLimits limits = session.reading;
  limits.cancelled = session.register_request(query.pane());
  const CancelScope scope(limits.cancelled);
  const std::string& source = query.text("source");
  Shown shown = source == "volume"  ? shown_volume(session, query, wanted.axis)
                : source == "slice" ? shown_slice(session, query, wanted, limits.cancelled)
                                    : shown_views(session, query);
  const Plane plane = choose_plane(shown.grid, wanted);
  const std::vector<float> values = read_plane(
      shown.images, query.index("phase", shown.images.phases), shown.grid, plane, limits);

  shown.about.update({{"grid", json_of(shown.grid)},
                      {"index", plane.index},
                      {"first", plane.first},
                      {"step", plane.step},
                      {"size", plane.size}});
  std::string header = json_text(shown.about);
  header.append(-header.size() % sizeof(float), ' ');
  const auto length = std::uint32_t(header.size());
  Response response{200, {}, "application/octet-stream"};
  response.body.append(reinterpret_cast<const char*>(&length), sizeof length)
      .append(header)
      .append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
  return response;
}

Response get_info(Session& session, const Query& query) {
  const CancelScope scope(session.register_request(query.pane()));
  return {200, to_json(scan_of(session).summary(query.edits())), "application/json"};
}

Response get_command(Session& session, const Query& query) {
  return answer(scan_of(session).command(query.edits(), query.text("name")));
}

Response get_task(Session& session, const Query& /*query*/) {
  const BackgroundTask::Status status = session.task.status();
  Json written = Json::array();
  for (const auto& file : status.result.written) written.push_back(file.string());
  return answer({{"running", status.running},
                 {"cancelled", status.cancelled},
                 {"progress", status.progress},
                 {"messages", messages_of(status.notes, status.diagnostics)},
                 {"error", status.error},
                 {"written", written},
                 {"found", json_of(job::select_options(status.result.found, page_may_set))}});
}

Response post_cancel(Session& session, const Query& query) {
  session.task.cancel();
  return get_task(session, query);
}

Response post_auto(Session& session, const Query& query) {
  session.task.start([&scan = scan_of(session), edits = query.edits()](const JobHooks& hooks) {
    return BackgroundTask::Result{.found = scan.find_settings(edits, hooks)};
  });
  return get_task(session, query);
}

/// Starts to make the file that the request names.
Response start_writing(Session& session, const Query& query, bool whole_job) {
  LiveScan& scan = scan_of(session);
  const std::string& name = query.text("name");
  session.task.start(
      [&scan, name, whole_job, edits = query.edits(),
       files = std::make_shared<NewFiles>(session.folder, name)](const JobHooks& hooks) {
        try {
          whole_job ? scan.reconstruct(edits, *files, name, hooks)
                    : scan.save_settings(edits, *files, name);
        } catch (const InputError& fault) {
          throw InputError(files->with_final_names(fault.what()));
        }
        return BackgroundTask::Result{files->publish()};
      });
  return get_task(session, query);
}

Response post_run(Session& session, const Query& query) {
  return start_writing(session, query, true);
}

Response post_save(Session& session, const Query& query) {
  return start_writing(session, query, false);
}

Response post_maxima(Session& session, const Query& query) {
  session.task.start([&session](const JobHooks& hooks) {
    ReadingLimits limits = session.reading;
    limits.cancelled = hooks.cancelled;
    std::vector<std::array<Images, 3>> maxima;
    maxima.reserve(session.volumes.size());
    for (const OpenedVolume& volume : session.volumes) {
      maxima.push_back(project_maxima(volume.images, limits, [&](double done) {
        hooks.progress((double(maxima.size()) + done) / double(session.volumes.size()));
      }));
    }
    const std::scoped_lock lock(session.maxima_mutex);
    session.maxima = std::move(maxima);
    return BackgroundTask::Result{};
  });
  return get_task(session, query);
}

struct Route {
  std::string_view method;
  std::string_view path;
  Response (*answer)(Session&, const Query&);
};

constexpr auto routes = std::to_array<Route>({{"GET", "contents", get_contents},
                                              {"GET", "plane", get_plane},
                                              {"GET", "info", get_info},
                                              {"GET", "command", get_command},
                                              {"GET", "task", get_task},
                                              {"POST", "auto", post_auto},
                                              {"POST", "run", post_run},
                                              {"POST", "save", post_save},
                                              {"POST", "maxima", post_maxima},
                                              {"POST", "cancel", post_cancel}});

struct PageFile {
  std::string_view name;
  std::string_view text;
};

constexpr auto page_files = std::to_array<PageFile>({
#include "page_files.inc"
});

std::string type_of(std::string_view file) {
  if (file.ends_with(".svg")) return "image/svg+xml";
  const char* kind = file.ends_with(".js") ? "javascript" : file.ends_with(".css") ? "css" : "html";
  return fmt::format("text/{}; charset=utf-8", kind);
}

}  // namespace

Response route(Session& session, const Request& request) {
  const std::string path = request.path.empty() ? "index.html" : request.path;
  const auto* const found = std::ranges::find(routes, path, &Route::path);
  const auto* const file = std::ranges::find(page_files, path, &PageFile::name);
  if (found == routes.end() && file == page_files.end()) return {404, "there is no such page"};
  if (request.method != (found == routes.end() ? "GET" : found->method)) {
    return {405, "that method is not for this page"};
  }
  if (found != routes.end()) return found->answer(session, Query(request.query));
  return {200, std::string(file->text), type_of(file->name)};
}

}  // namespace conebeam::viewer
