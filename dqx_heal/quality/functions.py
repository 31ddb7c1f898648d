"""Classifies each of DQX's check functions and arguments. A test fails when DQX has one that is not listed here."""

from enum import Enum


class Needs(Enum):
    """What a row's verdict depends on, besides the row."""

    NOTHING = "nothing"
    OTHER_TABLE = "another table"
    SCHEMA = "the table's columns"
    OTHER_ROWS = "other rows"
    WHOLE_TABLE = "a figure over many rows, which no fix to one cell addresses"


_FUNCTIONS = {
    Needs.NOTHING: """
        is_null is_not_null is_empty is_not_empty is_null_or_empty is_not_null_and_not_empty
        is_not_null_and_not_empty_array is_in_list is_not_in_list is_not_null_and_is_in_list has_valid_string_case
        regex_match sql_expression is_equal_to is_not_equal_to is_not_less_than is_not_greater_than is_in_range
        is_not_in_range has_num_decimal_places is_valid_date is_valid_timestamp is_older_than_n_days
        is_older_than_col2_for_n_days is_not_in_future is_not_in_near_future is_data_fresh is_valid_email
        is_valid_url is_valid_uuid is_valid_national_id is_valid_country_code is_valid_currency_code
        is_valid_subdivision_code is_valid_language_code is_valid_ipv4_address is_ipv4_address_in_cidr
        is_valid_ipv6_address is_ipv6_address_in_cidr is_valid_json has_json_keys has_valid_json_schema
        does_not_contain_pii
        is_latitude is_longitude is_geometry is_geography is_point is_linestring is_polygon is_multipoint
        is_multilinestring is_multipolygon is_geometrycollection is_ogc_valid is_non_empty_geometry
        is_not_null_island has_dimension has_x_coordinate_between has_y_coordinate_between is_area_equal_to
        is_area_not_equal_to is_area_not_greater_than is_area_not_less_than is_num_points_equal_to
        is_num_points_not_equal_to is_num_points_not_greater_than is_num_points_not_less_than is_geo_contains
        is_geo_covers is_geo_intersects is_geo_touches is_geo_within is_geo_within_distance
    """,
    Needs.OTHER_TABLE: "foreign_key",
    Needs.SCHEMA: "has_valid_schema",
    Needs.OTHER_ROWS: """
        is_unique has_no_outliers sql_query compare_datasets are_polygons_mutually_disjoint has_no_row_anomalies
    """,
    Needs.WHOLE_TABLE: """
        is_aggr_equal is_aggr_not_equal is_aggr_not_greater_than is_aggr_not_less_than has_no_aggr_outliers
        aggr_matches_dataset is_in_distribution is_data_fresh_per_time_window has_no_gaps_per_time_window
    """,
}
NEEDS = {function: needs for needs, functions in _FUNCTIONS.items() for function in functions.split()}

# Arguments by what they hold. A name means the same in every function that has it.
FLAGGED = ("column", "columns", "col_name", "column1", "column2", "merge_columns")  # the columns at fault
LISTS = ("allowed", "forbidden")
LIMITS = ("limit", "min_limit", "max_limit", "value")
NAMES_COLUMNS = ("expression", "group_by", "country_column", "time_column")
# These hold a constant or a column.
MAY_NAME_COLUMNS = ("curr_date", "curr_timestamp", "base_timestamp", "reference_geometry", "resolution", "distance")
READ = (*NAMES_COLUMNS, *LISTS, *LIMITS, *MAY_NAME_COLUMNS)  # SQL that may read other columns
QUERY = "query"
ROW_FILTER = "row_filter"
REFERENCE = ("ref_df_name", "ref_table", "ref_column", "ref_columns", "ref_group_by", "ref_row_filter")
# These hold no SQL.
OPTIONS = """
    abs_tolerance aggr_params aggr_type ai_explanation_llm_model_config allow_nulls broadcast_ref case
    case_sensitive check_missing_records cidr_block code_format condition_column convert_column
    convert_reference_geometry country date_format days dimension distribution drift_threshold driver_only
    enable_ai_explanation enable_confidence_std enable_contributions entities exclude_columns expected_schema
    geodesic input_placeholder keys language lookback_num_intervals lookback_windows max_age_minutes max_groups
    max_value min_records_per_window min_value model_name msg name negate nlp_engine_config null_safe
    null_safe_column_value_matching null_safe_row_matching nulls_distinct offset precise raise_on_duplicate_keys
    redact_columns regex registry_table rel_tolerance require_all schema sigma srid strict threshold time_interval
    timestamp_format trailing_gap trim_strings warmup_num_intervals window_minutes
""".split()
