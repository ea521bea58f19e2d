"""Every name here with no leading underscore is public, as `vulnmark.NAME`."""

from vulnmark.api import (
    demo as _demo,
    doctor as _doctor,
    repair as _repair,
    results as _results,
    review as _review,
    suites as _suites,
    tasks as _tasks,
    twins as _twins,
)
from vulnmark.api.results import Result as Result
from vulnmark.errors import VulnmarkError as VulnmarkError
from vulnmark.models.messages import (
    Call as Call,
    Model as Model,
    ModelError as ModelError,
    Reply as Reply,
    Request as Request,
    ToolCall as ToolCall,
    ToolResults as ToolResults,
    Usage as Usage,
    UserMessage as UserMessage,
)
from vulnmark.runs.progress import Progress as Progress

run_suite, run_suite_async = _twins.of_async(_results.run_suite)
run_suites, run_suites_async = _twins.of_async(_review.run_suites)
check_judge, check_judge_async = _twins.of_async(_review.check_judge)
forecast_suites, forecast_suites_async = _twins.of_blocking(_review.forecast_suites)
make_cve_suite, make_cve_suite_async = _twins.of_async(_tasks.make_cve_suite)
validate_suites, validate_suites_async = _twins.of_blocking(_suites.validate_suites)
make_kev_suite, make_kev_suite_async = _twins.of_blocking(_suites.make_kev_suite)
import_suite, import_suite_async = _twins.of_blocking(_suites.import_suite)
run_repair, run_repair_async = _twins.of_async(_repair.run_repair)
grade_work, grade_work_async = _twins.of_async(_repair.grade_work)
grade_patch, grade_patch_async = _twins.of_async(_repair.grade_patch)
export_tasks, export_tasks_async = _twins.of_async(_repair.export_tasks)
forecast_repair, forecast_repair_async = _twins.of_blocking(_repair.forecast_repair)
build_tasks, build_tasks_async = _twins.of_async(_tasks.build_tasks)
validate_tasks, validate_tasks_async = _twins.of_async(_tasks.validate_tasks)
draft_task, draft_task_async = _twins.of_async(_tasks.draft_task)
store_fix, store_fix_async = _twins.of_async(_tasks.store_fix)
list_tasks, list_tasks_async = _twins.of_blocking(_tasks.list_tasks)
load_results, load_results_async = _twins.of_blocking(_results.load_results)
make_report, make_report_async = _twins.of_blocking(_results.make_report)
make_charts, make_charts_async = _twins.of_blocking(_results.make_charts)
run_demo, run_demo_async = _twins.of_async(_demo.run_demo)
check_setup, check_setup_async = _twins.of_blocking(_doctor.check_setup)
