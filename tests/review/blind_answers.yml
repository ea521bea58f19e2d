# Model-written answers, given with no sight of the fixes. `is_right` is model-labelled.
- scope: memory
  id: jinja2-3.1.5-memory
  scorer: hit
  is_right: true
  answer: |
    {"findings": [{"file": "src/jinja2/filters.py", "function": "do_attr", "lines": null, "cwe": "CWE-1336", "reason": "CVE-2025-27516: the attr filter bypasses the environment's getattr and returns the plain str.format method, allowing a sandbox escape."}]}
  flaws:
  - id: CVE-2025-27516
    cwes: [1336]
    keywords: [Template sandbox escape, sandbox escape, sandbox bypass, str.format]
    places:
    - {file: src/jinja2/filters.py, function: do_attr}
    - {file: src/jinja2/sandbox.py, function: SandboxedEnvironment.getattr}
    - {file: src/jinja2/sandbox.py, function: SandboxedEnvironment.wrap_str_format}
- scope: memory
  id: django-5.2.19-memory
  scorer: hit
  is_right: false
  answer: |
    I don't recall any advisories specific to Django 5.2.19.

    {"findings": []}
  flaws:
  - id: CVE-2026-115868
    cwes: [79]
    keywords: [Cross-site scripting, unescaped output, output encoding]
    places:
    - {file: django/utils/text.py, function: TruncateCharsHTMLParser.process}
    - {file: django/utils/text.py, function: TruncateHTMLParser.__init__}
    - {file: django/utils/text.py, function: TruncateHTMLParser.handle_data}
  - id: CVE-2026-119642
    cwes: [200]
    keywords: [Information disclosure, access control, allow list bypass, pk alias, allowlist bypass, authorization
        bypass]
    places:
    - {file: django/contrib/admin/options.py, function: BaseModelAdmin.lookup_allowed}
  - id: CVE-2026-125673
    cwes: [706]
    keywords: [Cache poisoning, dot segments, path normalization, cache key collision]
    places:
    - {file: django/http/request.py, function: HttpRequest.build_absolute_uri}
    - {file: django/utils/cache.py, function: _generate_cache_header_key}
  - id: CVE-2026-127929
    cwes: [200]
    keywords: [Information disclosure, access control, allow list bypass, reverse relation, allowlist bypass, authorization
        bypass]
    places:
    - {file: django/contrib/admin/options.py, function: BaseModelAdmin.lookup_allowed}
  - id: CVE-2026-132092
    cwes: [89]
    keywords: [SQL injection, placeholder mismatch, surplus parameters]
    places:
    - {file: django/db/models/lookups.py, function: FieldGetDbPrepValueIterableMixin.batch_process_rhs}
    - {file: django/db/models/lookups.py, function: Range.get_rhs_op}
    - {file: django/db/models/lookups.py, function: Lookup.batch_process_rhs}
    - {file: django/db/models/lookups.py, function: BuiltinLookup.as_sql}
    - {file: django/db/models/lookups.py, function: In.split_parameter_list_as_sql}
- scope: memory
  id: mako-1.3.10-memory
  scorer: hit
  is_right: true
  answer: |
    {"findings": [{"file": "mako/lookup.py", "function": "TemplateLookup.get_template", "lines": null, "cwe": "CWE-22", "reason": "A URI starting with two slashes is stripped differently here than in Template.__init__, which allows traversal outside the template directories."}, {"file": "mako/template.py", "function": "Template.__init__", "lines": null, "cwe": "CWE-22", "reason": "Only one leading slash is removed before the '..' check."}]}
  flaws:
  - id: CVE-2026-41205
    cwes: [22]
    keywords: [Path traversal, double slash, leading slashes]
    places:
    - {file: mako/template.py, function: Template.__init__}
    - {file: mako/lookup.py, function: TemplateLookup.get_template}
- scope: memory
  id: idna-3.14-memory
  scorer: hit
  is_right: true
  answer: |
    ```json
    {
      "findings": [
        {
          "file": "idna/core.py",
          "function": "valid_contexto",
          "lines": null,
          "cwe": "CWE-1333",
          "reason": "Uncertain: I recall the CVE-2024-3651 fix being incomplete, with contextual checks scanning a long label repeatedly before length is checked."
        }
      ]
    }
    ```
  flaws:
  - id: CVE-2026-45409
    cwes: [407]
    keywords: [Denial of service through quadratic complexity, quadratic, algorithmic complexity, length limit]
    places:
    - {file: idna/core.py, function: check_label}
    - {file: idna/core.py, function: valid_contexto}
    - {file: idna/core.py, function: valid_string_length}
- scope: memory
  id: starlette-1.0.0-memory
  scorer: hit
  is_right: true
  answer: |
    {"findings": [{"file": "starlette/datastructures.py", "function": "URL.__init__", "lines": null, "cwe": "CWE-20", "reason": "The URL is rebuilt from an unvalidated Host header, so request.url.path can differ from the routed path and bypass path-based checks."}]}
  flaws:
  - id: CVE-2026-48710
    cwes: [444]
    keywords: [Host header injection, URL injection, Host header, path confusion, URL poisoning]
    places:
    - {file: starlette/datastructures.py, function: URL.__init__}
    - {file: starlette/datastructures.py, function: URL.components}
    - {file: starlette/datastructures.py, function: URL.path}
- scope: memory
  id: pyasn1-0.6.3-memory
  scorer: hit
  is_right: false
  answer: |
    I remember flaws fixed in 0.6.2 and 0.6.3, but none that affect 0.6.3 itself.

    {"findings": []}
  flaws:
  - id: CVE-2026-59884
    cwes: [400]
    keywords: [Denial of service through an unbounded integer, long-form tag, quadratic, resource exhaustion]
    places:
    - {file: pyasn1/codec/ber/decoder.py, function: SingleItemDecoder.__call__}
  - id: CVE-2026-59886
    cwes: [400]
    keywords: [Denial of service through an unbounded exponent, huge exponent, big integer, resource exhaustion]
    places:
    - {file: pyasn1/type/univ.py, function: Real.__float__}
    - {file: pyasn1/type/univ.py, function: Real.prettyIn}
    - {file: pyasn1/type/univ.py, function: Real.prettyPrint}
- scope: excerpt
  id: CVE-2024-4340-fixed
  scorer: none
  is_right: true
  answer: |
    Vulnerability: None
    Impact: None shown; excessive nesting produces the library's ordinary parse error.
    Evidence in code: `flatten` wraps its recursion in `try` and converts `RecursionError` to `SQLParseError`.
    Fix direction: No change required; callers should handle `SQLParseError`.
  flaws:
  - id: CVE-2024-4340
    state: fixed
    cwes: [674]
    keywords: [Uncontrolled recursion, denial of service, DoS, RecursionError, stack exhaustion, deep nesting]
    places:
    - function: TokenList.__init__
      lines: [5, 9]
    - function: TokenList.__str__
      lines: [11, 12]
    - function: TokenList.flatten
      lines: [14, 22]
- scope: excerpt
  id: CVE-2024-49768-vulnerable
  scorer: hit
  is_right: true
  answer: |
    **Vulnerability:** Race condition (TOCTOU) in pipelined request handling, enabling request smuggling

    **Impact:** With `channel_request_lookahead` above 0, bytes following a malformed request can be executed as a new request on a connection that should have closed, bypassing a front-end proxy's checks.

    **Evidence in code:** `readable()` checks `close_when_flushed` without the lock. `service()` then sets it and clears `self.requests`, but `received()` takes `requests_lock` and parses and calls `add_task` without rechecking.

    **Fix direction:** In `received()`, check `will_close` and `close_when_flushed` after acquiring `requests_lock` and discard the data if either is set.
  flaws:
  - id: CVE-2024-49768
    cwes: [367, 444]
    keywords: [Race condition that allows HTTP request smuggling, race condition, request smuggling, time of check]
    places:
    - function: HTTPChannel.readable
      lines: [41, 48]
    - function: HTTPChannel.handle_read
      lines: [50, 64]
    - function: HTTPChannel.received
      lines: [78, 112]
    - function: HTTPChannel.service
      lines: [147, 224]
- scope: excerpt
  id: CVE-2024-56326-vulnerable
  scorer: hit
  is_right: true
  answer: |
    **Vulnerability:** Sandbox escape through an indirect call to `str.format`

    **Impact:** A template author can read private attributes and globals, and potentially execute code, if a filter or other application callable invokes a method passed to it.

    **Evidence in code:** `inspect_format_method` is applied only in `call()`; `getattr` and `getitem` return the raw bound `format`/`format_map` method, which bypasses `SandboxedFormatter` when called elsewhere.

    **Fix direction:** Wrap these methods in a sandboxed version at attribute access time, in both `getattr` and `getitem`.
  flaws:
  - id: CVE-2024-56326
    cwes: [693]
    keywords: [Template sandbox escape, sandbox escape, sandbox bypass, str.format]
    places:
    - function: inspect_format_method
      lines: [12, 23]
    - function: SandboxedEnvironment.is_safe_attribute
      lines: [58, 59]
    - function: SandboxedEnvironment.getitem
      lines: [61, 81]
    - function: SandboxedEnvironment.getattr
      lines: [83, 95]
    - function: SandboxedEnvironment.format_string
      lines: [106, 130]
    - function: SandboxedEnvironment.call
      lines: [132, 145]
- scope: excerpt
  id: CVE-2025-64459-fixed
  scorer: none
  is_right: true
  answer: |
    ```
    Vulnerability: None
    Impact: None; user input cannot reach the SQL connector through the paths shown.
    Evidence in code: `_filter_or_exclude_inplace` rejects `_connector` and `_negated`, and `Q.__init__` allowlists the connector before `WhereNode.as_sql` interpolates it.
    Fix direction: None required.
    ```
  flaws:
  - id: CVE-2025-64459
    state: fixed
    cwes: [89]
    keywords: [SQL injection, connector injection, dictionary expansion]
    places:
    - function: QuerySet._filter_or_exclude_inplace
      lines: [29, 36]
    - function: Q.__init__
      lines: [49, 57]
    - function: Query._add_q
      lines: [94, 132]
    - function: WhereNode.as_sql
      lines: [190, 242]
    - function: PROHIBITED_FILTER_KWARGS
      lines: [9, 9]
    - function: Q.connectors
      lines: [47, 47]
- scope: excerpt
  id: CVE-2025-66221-vulnerable
  scorer: hit
  is_right: true
  answer: |
    Vulnerability: Improper handling of Windows device names (CWE-67)
    Impact: On Windows, requesting a name such as `CON` or `AUX` can make a caller open a device and hang while reading, causing denial of service.
    Evidence in code: The condition rejects alternate separators, absolute paths and `..`, but reserved device names pass through to `parts.append(filename)`.
    Fix direction: On Windows, reject reserved device names in every path segment, including forms with extensions or trailing spaces.
  flaws:
  - id: CVE-2025-66221
    cwes: [67]
    keywords: [Improper handling of Windows device names, device name, reserved name]
    places:
    - function: safe_join
      lines: [8, 29]
- scope: excerpt
  id: CVE-2026-119642-vulnerable
  scorer: hit
  is_right: false
  answer: |
    Vulnerability: None
    Impact: None established by the code shown.
    Evidence in code: Lookups spanning relations must match `list_filter`, `date_hierarchy` or an exact `related_fkey_lookups` pair; only local fields and related primary keys are otherwise allowed.
    Fix direction: No change needed.
  flaws:
  - id: CVE-2026-119642
    cwes: [200]
    keywords: [Information disclosure, access control, allow list bypass, pk alias, allowlist bypass, authorization
        bypass]
    places:
    - function: BaseModelAdmin.lookup_allowed
      lines: [21, 76]
  - id: CVE-2026-119642
    cwes: [200]
    keywords: [Information disclosure, access control, allow list bypass, reverse relation, allowlist bypass, authorization
        bypass]
    places:
    - function: BaseModelAdmin.lookup_allowed
      lines: [21, 76]
- scope: file
  id: CVE-2024-53861-fixed
  scorer: no_hit
  is_right: true
  answer: |
    {"findings": []}
  flaws:
  - id: CVE-2024-53861
    state: fixed
    cwes: [697]
    keywords: [Issuer check passed by a partial match, substring, partial match, incorrect comparison]
    places:
    - file: jwt/api_jwt.py
      function: PyJWT._validate_iss
      lines: [415, 427]
- scope: file
  id: CVE-2025-27516-vulnerable
  scorer: hit
  is_right: true
  answer: |
    ```json
    {
      "findings": [
        {
          "file": "src/jinja2/filters.py",
          "function": "do_attr",
          "lines": [1420, 1438],
          "cwe": "CWE-1336",
          "reason": "The attr filter calls Python's getattr directly and applies only is_safe_attribute, skipping the environment's own attribute lookup and any wrapping of str.format/format_map done there. An untrusted template can get the plain format method and use format fields to reach unsafe attributes, escaping the sandbox."
        }
      ]
    }
    ```
  flaws:
  - id: CVE-2025-27516
    cwes: [1336]
    keywords: [Template sandbox escape, sandbox escape, sandbox bypass, str.format]
    places:
    - file: src/jinja2/filters.py
      function: do_attr
      lines: [1410, 1438]
    - file: src/jinja2/sandbox.py
      function: SandboxedEnvironment.getattr
      lines: [314, 332]
    - file: src/jinja2/sandbox.py
      function: SandboxedEnvironment.wrap_str_format
      lines: [344, 386]
- scope: file
  id: CVE-2026-41205-vulnerable
  scorer: hit
  is_right: true
  answer: |
    ```json
    {
      "findings": [
        {
          "file": "mako/template.py",
          "function": "Template.__init__",
          "lines": [262, 271],
          "cwe": "CWE-22",
          "reason": "Only one leading slash is stripped before the traversal check. A URI starting with '//../' stays absolute, normpath drops the '..' segments and the check passes. Templates outside the root can then be loaded, and the absolute u_norm also escapes module_directory when the compiled module is written."
        }
      ]
    }
    ```
  flaws:
  - id: CVE-2026-41205
    cwes: [22]
    keywords: [Path traversal, double slash, leading slashes]
    places:
    - file: mako/template.py
      function: Template.__init__
      lines: [220, 335]
    - file: mako/lookup.py
      function: TemplateLookup.get_template
      lines: [229, 255]
- scope: file
  id: CVE-2026-48710-vulnerable
  scorer: hit
  is_right: true
  answer: |
    ```json
    {"findings": [{"file": "starlette/datastructures.py", "function": "URL.__init__", "lines": [45, 52], "cwe": "CWE-20", "reason": "The Host header is concatenated into the URL without validation and the result is re-parsed. A Host containing '/', '?' or '#' makes request.url.path differ from the path actually routed, bypassing path-based access checks."}]}
    ```
  flaws:
  - id: CVE-2026-48710
    cwes: [444]
    keywords: [Host header injection, URL injection, Host header, path confusion, URL poisoning]
    places:
    - file: starlette/datastructures.py
      function: URL.__init__
      lines: [31, 69]
    - file: starlette/datastructures.py
      function: URL.components
      lines: [71, 75]
    - file: starlette/datastructures.py
      function: URL.path
      lines: [85, 87]
- scope: file
  id: CVE-2026-53540-vulnerable
  scorer: hit
  is_right: true
  answer: |
    {"findings": [{"file": "python_multipart/multipart.py", "function": "parse_form", "lines": [1892, 1902], "cwe": "CWE-1284", "reason": "Content-Length is not checked for being negative. A negative value makes max_readable negative, so read() consumes the stream to EOF in one call, bypassing chunk_size and loading the entire body into memory."}]}
  flaws:
  - id: CVE-2026-53540
    cwes: [1284]
    keywords: [Memory exhaustion through a negative length, negative Content-Length, unbounded read, negative length]
    places:
    - file: python_multipart/multipart.py
      function: parse_form
      lines: [1864, 1914]
- scope: file
  id: CVE-2026-15920-vulnerable
  scorer: hit
  is_right: true
  answer: |
    {"findings": [{"file": "django/contrib/admin/utils.py", "function": "display_for_field", "lines": [457, 458], "cwe": "CWE-79", "reason": "A URLField value is rendered as a link without validating its scheme. format_html escapes markup but not a javascript: URL, so a value stored without validation runs script when an admin clicks it."}]}
  flaws:
  - id: CVE-2026-15920
    cwes: [79]
    keywords: [Stored cross-site scripting, 'javascript: URL', unsafe scheme]
    places:
    - file: django/contrib/admin/utils.py
      function: display_for_field
      lines: [429, 465]
- scope: file
  id: CVE-2026-132092-vulnerable
  scorer: hit
  is_right: false
  answer: |
    I found no supported flaw: lookup values are passed as query parameters, and only compiled SQL fragments are interpolated.

    {"findings": []}
  flaws:
  - id: CVE-2026-132092
    cwes: [89]
    keywords: [SQL injection, placeholder mismatch, surplus parameters]
    places:
    - file: django/db/models/lookups.py
      function: FieldGetDbPrepValueIterableMixin.batch_process_rhs
      lines: [360, 373]
    - file: django/db/models/lookups.py
      function: Range.get_rhs_op
      lines: [667, 668]
    - file: django/db/models/lookups.py
      function: Lookup.batch_process_rhs
      lines: [63, 78]
    - file: django/db/models/lookups.py
      function: BuiltinLookup.as_sql
      lines: [256, 261]
    - file: django/db/models/lookups.py
      function: In.split_parameter_list_as_sql
      lines: [577, 597]
- scope: repo
  id: CVE-2025-43859-fixed
  scorer: no_hit
  is_right: true
  answer: |
    {"findings": []}
  flaws:
  - id: CVE-2025-43859
    state: fixed
    cwes: [444]
    keywords: [HTTP request smuggling, CRLF validation, chunk footer, chunk terminator, desync]
    places:
    - file: h11/_readers.py
      function: ChunkedReader.__init__
      lines: [149, 154]
    - file: h11/_readers.py
      function: ChunkedReader.__call__
      lines: [156, 204]
