#include "profile.h"

#include <map>
#include <utility>

#include "text.h"
#include "timing.h"

namespace stoker::cli {
namespace {

std::vector<double> median_step_times(IoBinding& io, Stream stream) {
  std::vector<std::vector<double>> samples;
  time_calls(3, 0.3, [&] {
    const std::vector<double> times = io.profile(stream);
    samples.resize(times.size());
    for (std::size_t step = 0; step < times.size(); ++step) samples[step].push_back(times[step]);
  });
  std::vector<double> medians;
  for (const std::vector<double>& times : samples) medians.push_back(percentile(times, 0.5));
  return medians;
}

/// The cost of one step, or the sum of several.
struct Cost {
  int steps = 0;
  double microseconds = 0;
  double floor = 0;
  double operations = 0;
  double bytes = 0;

  void add(const StepInfo& step, double time, const std::optional<Roofline>& roofline) {
    ++steps;
    microseconds += time;
    if (!roofline) return;
    floor += roofline->floor_microseconds(step);
    operations += step.operations;
    bytes += step.bytes;
  }

  std::vector<std::string> row(std::string first, std::string kind, std::string nodes = "") const {
    return {std::move(first),
            std::move(kind),
            fmt::format("{:.2f}", microseconds),
            fmt::format("{:.2f}", floor),
            microseconds > 0 ? fmt::format("{:.0f}%", 100 * floor / microseconds) : "",
            fmt::format("{:.1f}", operations / 1e6),
            format_bytes(bytes),
            std::move(nodes)};
  }
};

}  // namespace

Profile::Profile(const Engine& engine, IoBinding& io, Stream stream, std::optional<Roofline> roofline)
    : device_(engine.device()),
      roofline_(roofline),
      steps_(engine.info().steps),
      microseconds_(median_step_times(io, stream)) {}

Json Profile::to_json() const {
  Json steps = Json::array();
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    steps.push_back(describe(steps_[i]));
    steps.back()["us"] = microseconds_[i];
    if (roofline_) steps.back()["floor_us"] = roofline_->floor_microseconds(steps_[i]);
  }
  if (!roofline_) return {{"steps", steps}};
  return {{"peak_operations_per_second", roofline_->operations_per_second},
          {"peak_bytes_per_second", roofline_->bytes_per_second},
          {"steps", steps}};
}

Json Profile::to_trace() const {
  Json events = Json::array();
  events.push_back({{"name", "thread_name"},
                    {"ph", "M"},
                    {"pid", 1},
                    {"tid", 1},
                    {"args", {{"name", to_string(device_)}}}});
  double start = 0;
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    const StepInfo& step = steps_[i];
    // Eighths of a microsecond add exactly, so that no step seems to overlap the next. On a GPU, noise can
    // make a step that is hidden behind another seem to save time.
    const double duration = std::max(0.0, std::round(8 * microseconds_[i]) / 8);
    events.push_back({{"name", fmt::format("{} {}", step.kind, format_nodes(step.nodes))},
                      {"cat", step.kind},
                      {"ph", "X"},
                      {"ts", std::exchange(start, start + duration)},
                      {"dur", duration},
                      {"pid", 1},
                      {"tid", 1},
                      {"args", describe(step)}});
  }
  return {{"traceEvents", events}, {"displayTimeUnit", "ns"}};
}

void Profile::print() const {
  std::vector<std::vector<std::string>> rows{
      {"step", "kind", "us", "floor us", "of peak", "MFLOP", "bytes", "nodes"}};
  std::map<std::string, Cost> kinds;
  Cost total;
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    const StepInfo& step = steps_[i];
    Cost own;
    for (Cost* cost : {&own, &kinds[step.kind], &total}) cost->add(step, microseconds_[i], roofline_);
    rows.push_back(own.row(std::to_string(i), step.kind, format_nodes(step.nodes)));
  }
  rows.emplace_back();
  for (const auto& [kind, cost] : kinds) rows.push_back(cost.row(fmt::format("{} x", cost.steps), kind));
  rows.push_back(total.row(fmt::format("{} x", total.steps), "all"));

  if (roofline_) {
    fmt::print("\nRoofline: {:.2f} TFLOP/s, {:.0f} GB/s\n", roofline_->operations_per_second / 1e12,
               roofline_->bytes_per_second / 1e9);
    return print_table("><>>>>><", std::move(rows));
  }
  fmt::print("\nThese are not the optimum shapes, at which the plan counts its work\n");
  for (std::vector<std::string>& row : rows) {
    if (!row.empty()) row.erase(row.begin() + 3, row.end() - 1);
  }
  print_table("><><", std::move(rows));
}

}  // namespace stoker::cli
