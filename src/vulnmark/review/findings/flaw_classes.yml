# The classes of flaw that generated suites know. The first of `cwes` is the one that stands for the class.
# `terms` is a regular expression for the ways to name the class. It matches whole words in any letter
# case, with an optional plural, and a space in it also matches a hyphen.
- name: SQL injection
  cwes: [89, 564, 943]
  terms: (?:no)?sql inject\w*|sqli|inject\w* (?:\w+ ){0,2}sql
  impact: An attacker changes the query, and so reads or alters data.
  fix: Bind values as parameters, and check or quote any name that goes into the query.
- name: OS command injection
  cwes: [78, 77, 88]
  terms: (?:command|shell|argument|option) inject\w*|(?:command|shell) execution|inject\w* (?:\w+ ){0,2}command|arbitrary (?:\w+ )?command
  impact: An attacker runs commands of their choice.
  fix: Pass arguments as a list with no shell, or validate and quote them.
- name: code injection
  cwes: [94, 95, 917]
  terms: (?:code|eval|expression|ognl|jndi) inject\w*|code execution|rce|arbitrary (?:\w+ )?code
  impact: An attacker runs code of their choice.
  fix: Never evaluate input as code.
- name: template injection
  cwes: [1336]
  terms: template inject\w*|ssti|sandbox (?:escape|bypass|breakout)|(?:escap|bypass)\w* (?:\w+ ){0,2}sandbox
  impact: The author of a template reaches objects or runs code beyond what templates may.
  fix: Keep input out of template source, and send every access through the sandbox's checks.
- name: cross-site scripting
  cwes: [79, 80, 83]
  terms: cross site scripting|xss|(?:html|script|javascript|markup|attribute) inject\w*
  impact: An attacker's script runs in another user's page.
  fix: Escape the value for the place in the page where it is written.
- name: path traversal
  cwes: [22, 23, 35, 36, 73, 98]
  terms: (?:path|directory|folder) traversal|zip slip|tar slip|file inclusion|lfi|arbitrary file|path (?:injection|manipulation)
  impact: An attacker reads or writes files outside the intended folder.
  fix: Resolve the path, and refuse it unless it lies inside the folder.
- name: following of symbolic links
  cwes: [59, 61]
  terms: symlink|symbolic link|link following
  impact: An attacker's link turns a file operation on another file.
  fix: Open the file without following links.
- name: unsafe handling of device names
  cwes: [66, 67]
  terms: (?:device|reserved) (?:file )?name|(?:windows|special|dos) device
  impact: A request opens a device in place of a file, and can hang the server.
  fix: Refuse reserved device names in every part of the path.
- name: unrestricted file upload
  cwes: [434]
  terms: (?:unrestricted|arbitrary|unsafe|insecure) (?:file )?upload|web shell
  impact: An attacker stores a file that the server runs or serves.
  fix: Allow only known types, and store uploads where nothing runs them.
- name: unsafe deserialization
  cwes: [502]
  terms: deseriali[sz]\w*|unseriali[sz]\w*|unpickl\w*|object injection
  impact: Crafted data builds objects that run an attacker's code.
  fix: Read input with a format that holds data alone.
- name: XML external entities
  cwes: [611, 776]
  terms: xxe|external entit(?:y|ie)|entity expansion|billion laugh
  impact: A document reads local files or exhausts the parser.
  fix: Turn off entities and document type definitions.
- name: server-side request forgery
  cwes: [918]
  terms: server side request forgery|ssrf
  impact: An attacker makes the server call addresses of their choice.
  fix: Allow only known destinations, also after redirects.
- name: cross-site request forgery
  cwes: [352]
  terms: cross site request forgery|[cx]srf
  impact: Another site acts in the name of a signed-in user.
  fix: Require a token that other sites cannot know.
- name: open redirect
  cwes: [601]
  terms: (?:open|unvalidated|unrestricted|unintended) redirect\w*
  impact: A request is sent on to a place of the attacker's choice.
  fix: Redirect only where the caller allows.
- name: HTTP request smuggling
  cwes: [444]
  terms: (?:request|response|http) smuggling|smuggl\w* (?:\w+ ){0,2}request|desync\w*
  impact: Two parsers read one message differently, so a request slips past the first.
  fix: Refuse messages that are malformed or ambiguous.
- name: header injection
  cwes: [93, 113, 644]
  terms: (?:header|crlf|newline) (?:inject|poison)\w*|(?:response|request) splitting
  impact: An attacker adds or alters headers.
  fix: Refuse line breaks and other delimiters in header values.
- name: prototype pollution
  cwes: [1321, 915]
  terms: (?:prototype|class) pollution|mass assignment
  impact: An attacker sets properties that the program trusts.
  fix: Copy only known keys.
- name: broken access control
  cwes: [285, 269, 284, 639, 862, 863]
  terms: access control|authori[sz]ation|idor|bola|direct object reference|(?:ownership|owner|permission) check|privilege escalation
  impact: A user reaches data or actions that are not theirs.
  fix: Check the caller's right to the object before using it.
- name: authentication bypass
  cwes: [287, 288, 290, 306]
  terms: (?:auth|authentication|login) bypass|(?:missing|improper|broken|no) authentication|bypass\w* (?:\w+ )?authentication|(?:token|jwt) forgery|forg\w+ (?:\w+ ){0,2}(?:token|jwt)
  impact: An attacker is accepted as someone else.
  fix: Verify the caller's proof of identity on every path.
- name: insufficient verification of authenticity
  cwes: [345, 295, 346, 347]
  terms: (?:signature|certificate|origin|authenticity) (?:verification|validation|check|bypass)|(?:verification|validation) (?:bypass|of (?:data )?authenticity)|man in the middle
  impact: Forged or altered data is accepted as genuine.
  fix: Verify the data in full, and refuse what cannot be verified.
- name: hard-coded credentials
  cwes: [798, 259, 321]
  terms: hard coded|embedded (?:credential|secret|password|key)
  impact: Anyone with the program has its secret.
  fix: Load secrets from protected configuration.
- name: insufficiently protected credentials
  cwes: [522, 256, 312, 319]
  terms: (?:plain|clear) text|unencrypted|(?:credential|password)s? (?:leak|exposure|disclosure|theft)\w*|(?:leak|expos|unprotected|protected)\w* (?:\w+ ){0,2}(?:credential|password)
  impact: Credentials reach someone who should not have them.
  fix: Hash or encrypt credentials, and send them only to their owner.
- name: information disclosure
  cwes: [200, 201, 209, 212, 532]
  terms: (?:information|info|data|credential|secret|header|cookie)s? (?:disclosure|leak|exposure)\w*|(?:leak|expos|disclos)\w* (?:\w+ ){0,2}(?:sensitive|secret|credential|private)
  impact: Private data reaches someone who should not have it.
  fix: Keep the data from parties that it is not meant for.
- name: caching of private data
  cwes: [524, 525]
  terms: caching of (?:private|sensitive)|cache (?:poisoning|deception|leak\w*)|(?:shared|public|proxy) cache|caching prox(?:y|ie)|vary cookie|vary header
  impact: A cache serves one user's response to another.
  fix: Mark responses that depend on the user, so that caches keep them apart.
- name: timing side channel
  cwes: [203, 208]
  terms: timing (?:attack|leak|oracle|difference)|side channel|user(?:name)? enumeration
  impact: An attacker learns a secret from how the program responds.
  fix: Take the same time, and give the same reply, in every case.
- name: weak cryptography
  cwes: [327, 326, 328, 916]
  terms: (?:weak|broken|insecure|risky|outdated|obsolete|deprecated) (?:\w+ ){0,2}(?:crypt|cipher|hash|encrypt|algorithm|key|padding)\w*
  impact: An attacker recovers or forges protected data.
  fix: Use a current algorithm, mode and key size.
- name: predictable randomness
  cwes: [330, 338]
  terms: (?:weak|insecure|predictable|insufficient\w*) (?:\w+ )?(?:random\w*|prng|rng|token)
  impact: An attacker guesses a secret value.
  fix: Draw secrets from the system's cryptographic generator.
- name: race condition
  cwes: [362, 366, 367]
  terms: race|toctt?ou|time of check
  impact: State changes between two steps, so a check or an update is lost.
  fix: Make the steps atomic, or hold a lock across them.
- name: uncontrolled resource consumption
  cwes: [400, 405, 770, 789]
  terms: denial of service|dos|(?:resource|memory|cpu|disk) (?:exhaustion|consumption)|exhaust\w* (?:\w+ ){0,2}(?:memory|cpu|resource)|(?:unbounded|unlimited|uncontrolled|excessive) (?:\w+ )?(?:allocation|memory|growth|buffering)
  impact: Cheap input uses up time or memory, and denies service to others.
  fix: Bound the work and the memory that input can cause.
- name: inefficient algorithmic complexity
  cwes: [407, 1333]
  terms: denial of service|dos|redos|quadratic|super linear|algorithmic complexity|(?:catastrophic|exponential) backtracking|cpu (?:exhaustion|consumption)
  impact: Crafted input takes far more time than its size warrants.
  fix: Use a linear algorithm, or bound the input first.
- name: decompression bomb
  cwes: [409]
  terms: (?:decompression|compression|zip|gzip) bomb|data amplification|(?:unbounded|unlimited) decompression
  impact: A small compressed input uses up memory and time.
  fix: Bound the decompressed size, or do not decompress.
- name: uncontrolled recursion
  cwes: [674]
  terms: (?:uncontrolled|unbounded|unlimited|infinite|endless|deep|excessive) recursion|recursion (?:error|depth|limit)|stack (?:exhaustion|overflow)
  impact: Deep nesting exhausts the stack and stops the program.
  fix: Bound the depth, or turn the failure into an ordinary error.
- name: infinite loop
  cwes: [835, 834]
  terms: (?:infinite|endless|unbounded|non terminating) loop|never (?:terminate|end|exit)|loops? forever|unreachable exit
  impact: The program hangs.
  fix: Make sure that every pass moves towards the exit condition.
- name: out-of-bounds write
  cwes: [787, 119, 120, 121, 122, 124, 131]
  terms: (?:out of bounds?|oob) (?:\w+ ){0,2}(?:write|access)|(?:buffer|heap|stack) (?:based )?(?:over|under)(?:flow|run|write)|writ\w+ (?:\w+ ){0,3}(?:past|beyond|out of bounds)|(?:memory|heap) corruption
  impact: Memory is corrupted, which crashes the program or hands over control.
  fix: Check the index or length against the size of the buffer before writing.
- name: out-of-bounds read
  cwes: [125, 126, 127]
  terms: (?:out of bounds?|oob) (?:\w+ ){0,2}(?:read|access)|(?:over|under) read|read\w* (?:\w+ ){0,3}(?:past|beyond|out of bounds)
  impact: The program crashes, or reveals nearby memory.
  fix: Check the index or length against the size of the buffer before reading.
- name: integer overflow
  cwes: [190, 191, 680]
  terms: (?:integer|int|arithmetic|signed|unsigned|multiplication) (?:over|under)flow|wraps? around
  impact: A value wraps, so a size or a check is wrong.
  fix: Check the operands before the arithmetic, or use a wider type.
- name: use after free
  cwes: [416]
  terms: used? after (?:being )?freed?|uaf|dangling (?:pointer|reference)|freed (?:memory|pointer|object)
  impact: Freed memory is used, which crashes the program or hands over control.
  fix: Keep the object alive until its last use.
- name: double free
  cwes: [415]
  terms: double free|free[ds]? (?:\w+ ){0,3}twice
  impact: The heap is corrupted.
  fix: Free each allocation once.
- name: invalid free
  cwes: [590, 761, 763]
  terms: (?:invalid|bad) free|free\w* (?:\w+ ){0,3}(?:invalid|offset|interior|modified|incremented|advanced|non heap) pointer|not at (?:the )?start
  impact: The heap is corrupted.
  fix: Free the pointer that the allocator returned.
- name: memory leak
  cwes: [401, 772]
  terms: (?:memory|resource) leak|leak\w* (?:\w+ )?memory|never freed|missing (?:free|release)
  impact: Memory runs out over time.
  fix: Free the allocation on every path.
- name: NULL pointer dereference
  cwes: [476, 690]
  terms: (?:null|nil|nullptr) (?:pointer|ptr|deref\w*)|dereferenc\w* (?:\w+ ){0,3}null
  impact: The program crashes.
  fix: Check the pointer before using it.
- name: untrusted pointer dereference
  cwes: [822, 823]
  terms: (?:untrusted|arbitrary|controlled|supplied) (?:memory )?(?:pointer|address)|arbitrary (?:memory )?(?:read|write)|arbitrary memory
  impact: An attacker reads or writes memory of their choice.
  fix: Never make a pointer from input.
- name: type confusion
  cwes: [704, 843]
  terms: type (?:confusion|punning|mismatch)|incompatible (?:pointer )?type|strict aliasing|(?:invalid|incorrect|unsafe) (?:type )?cast
  impact: Memory is read or written as the wrong type.
  fix: Check the type before the cast.
- name: format string flaw
  cwes: [134]
  terms: format string
  impact: Input that is used as a format reads or writes memory.
  fix: Use a constant format, and pass input as an argument.
- name: division by zero
  cwes: [369]
  terms: (?:divi\w+|modulo) by (?:zero|0)|zero divis\w+
  impact: The program crashes.
  fix: Check the divisor first.
- name: reachable assertion
  cwes: [617]
  terms: assert(?:ion)?
  impact: Input aborts the program.
  fix: Handle the condition as an ordinary error.
- name: incorrect check of a return value
  cwes: [252, 253]
  terms: return (?:value|code) check|(?:incorrect|wrong|improper|inverted|unchecked|ignored|misinterpret)\w* (?:\w+ ){0,4}return (?:value|code)|(?:incorrect|wrong|improper|inverted) error (?:check|handling)
  impact: A failure is taken for success, or success for a failure.
  fix: Compare the result with what the function really returns.
- name: call with wrong arguments
  cwes: [628, 683, 685, 686, 687]
  terms: (?:incorrect|wrong|swapped|reversed|mismatched)\w* (?:\w+ ){0,2}(?:argument|parameter|order)|(?:argument|parameter)s? (?:\w+ ){0,2}(?:order|swapped|reversed|mismatch)
  impact: The function works on other values than the caller meant.
  fix: Pass the arguments that the function expects, in its order.
- name: incorrect comparison
  cwes: [187, 697]
  terms: (?:incorrect|wrong|improper|partial|substring|loose) (?:string )?(?:comparison|match\w*)
  impact: A value that should be refused passes the check.
  fix: Compare whole values.
