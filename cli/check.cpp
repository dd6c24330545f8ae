// `stoker check`.

#include <stoker/check.h>

#include <cmath>
#include <cstring>

#include "elements.h"
#include "inputs.h"
#include "json.h"
#include "logging.h"
#include "options.h"
#include "text.h"

namespace stoker::cli {
namespace {

CheckReport compare(const Arguments& arguments, const std::filesystem::path& model, const Engine& engine,
                    const NamedTensors& inputs) {
  const ProgressScope progress;
  ParseOptions fitted;
  for (const auto& [name, tensor] : inputs) {
    fitted.shapes[name] = tensor.shape();
    fitted.types[name] = tensor.type();
  }
  return check(engine, Network::parse(model, fitted), inputs,
               {arguments.tolerance, build_options(arguments)});
}

/// JSON has no infinity, so the library writes that as null.
Json describe(const Difference& difference) {
  return {{"name", difference.name}, {"error", difference.error}};
}

std::string place_of(const Engine& engine) {
  return engine.can_run() ? to_string(engine.device()) : "cpu, imitating " + engine.info().target;
}

std::string format_error(double error) {
  return std::isinf(error) ? "a NaN, an infinity or another shape" : fmt::format("error {:.2g}", error);
}

void print_verdict(const CheckReport& report, const Engine& engine) {
  if (report.passes()) {
    fmt::print("Passed: every output is within {:g}\n", report.tolerance);
    if (engine.info().target == "cpu" && engine.info().precision != Precision::fp32) {
      fmt::print("A CPU does some or all {} arithmetic in fp32. To imitate a GPU's, add --gpu sm_90\n",
                 to_string(engine.info().precision));
    }
  } else if (!report.first_node) {
    fmt::print("Failed, yet no node diverges when the model is built again. Is the plan of this model?\n");
  } else {
    fmt::print("Failed. The first node to diverge is \"{}\", with {}\n", printable(report.first_node->name),
               format_error(report.first_node->error));
    if (engine.info().precision != Precision::fp32)
      fmt::print("Keep it, and any that follow, in fp32 with --keep-fp32 NODE\n");
  }
}

bool check_against_model(const Arguments& arguments, const std::filesystem::path& model, const Engine& engine,
                         const NamedTensors& inputs) {
  const CheckReport report = compare(arguments, model, engine, inputs);
  Json outputs = Json::array();
  std::vector<std::vector<std::string>> rows;
  for (const Difference& output : report.outputs) {
    outputs.push_back(describe(output));
    rows.push_back(
        {output.error > report.tolerance ? "differs" : "ok", output.name, format_error(output.error)});
  }
  if (arguments.json) {
    print_json({{"device", place_of(engine)},
                {"precision", to_string(engine.info().precision)},
                {"passed", report.passes()},
                {"tolerance", report.tolerance},
                {"outputs", outputs},
                {"first_node", report.first_node ? describe(*report.first_node) : Json()}});
  } else {
    fmt::print("{} on {}, against fp32 on the CPU\n", to_string(engine.info().precision), place_of(engine));
    print_table("<<<", std::move(rows));
    print_verdict(report, engine);
  }
  return report.passes();
}

bool have_same_bits(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && (a.bytes() == 0 || std::memcmp(a.data(), b.data(), a.bytes()) == 0);
}

/// With no reference, a plan can still be loaded, which verifies its checksums, and be run twice.
bool check_alone(const Arguments& arguments, const Engine& engine, const NamedTensors& inputs) {
  const NamedTensors again = run_once(arguments, engine, inputs);
  bool passes = true;
  Json outputs = Json::array();
  std::vector<std::vector<std::string>> rows;
  for (const auto& [name, tensor] : run_once(arguments, engine, inputs)) {
    const bool is_finite = are_finite(tensor);
    const bool repeats = have_same_bits(tensor, again[name]);
    passes = passes && is_finite && repeats;
    outputs.push_back({{"name", name}, {"is_finite", is_finite}, {"repeats", repeats}});
    rows.push_back({name, is_finite ? "finite" : "has a NaN or an infinity",
                    repeats ? "the same in two runs" : "differs between runs"});
  }
  if (arguments.json) {
    print_json({{"device", to_string(engine.device())}, {"passed", passes}, {"outputs", outputs}});
  } else {
    fmt::print("The plan is whole, and runs on {}\n", to_string(engine.device()));
    print_table("<<<", std::move(rows));
    fmt::print("{}. Give --model to compare its results with the model's\n", passes ? "Passed" : "Failed");
  }
  return passes;
}

}  // namespace

bool check_command(const Arguments& arguments) {
  const bool is_plan = holds_plan(arguments.file);
  if (!is_plan && !arguments.model.empty())
    refuse("--model goes with a plan, and {} is not one", arguments.file.string());
  // A plan does not say which nodes it keeps, so for one the flag only guides the search.
  Arguments opening = arguments;
  if (is_plan && !arguments.model.empty()) opening.keep_fp32.clear();
  const auto [engine, files] = open_with_files(opening);
  const NamedTensors inputs = choose_inputs(arguments, engine, files);
  if (is_plan && arguments.model.empty()) return check_alone(arguments, engine, inputs);
  return check_against_model(arguments, is_plan ? arguments.model : arguments.file, engine, inputs);
}

}  // namespace stoker::cli
