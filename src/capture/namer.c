#include "capture/namer.h"

#include "base/clock.h"
#include "base/thread.h"
#include "symbol/kernel_symbols.h"
#include "symbol/native_symbols.h"

#include <pthread.h>

struct answer {
    struct resolution resolution;
    const char *module;
};

/* The new frames of one object. */
struct job {
    struct job *next;
    struct code_object *object; /* NULL for the kernel */
    uint32_t profile_object;
    enum name_detail detail;
    VECTOR(uint32_t) frames;
    VECTOR(uint64_t) addresses;

    struct answer *answers; /* one for each frame */
    enum object_problem problem;
    uint64_t ticket; /* of a download that would give better answers, or 0 */
    bool is_quick;   /* one with lines follows it */
    bool is_repeat;
    struct arena arena;
};

struct job_queue {
    struct job *first;
    struct job *last;
};

struct namer {
    struct profile *profile;
    struct map open_jobs; /* by profile object and variant */
    size_t outstanding;
    enum naming naming;
    struct map objects_with_lines; /* whose DWARF has been read once, so that more is quick */
    struct debug_source *source;
    struct job_queue deferred; /* answered, and to be repeated after a download */
    uint64_t late_arrivals;

    /* The thread's own. */
    struct native_symbols *native;
    struct kernel_symbols *kernel;
    pthread_t thread;
    bool is_running;

    pthread_mutex_t lock; /* over what follows */
    pthread_cond_t has_work;
    pthread_cond_t is_idle;
    struct job_queue urgent; /* those that read no DWARF */
    struct job_queue waiting;
    struct job_queue done;
    size_t unfinished;
    bool should_stop;
};

static void enqueue(struct job_queue *queue, struct job *job)
{
    job->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = job;
    queue->last = job;
}

static struct job *dequeue(struct job_queue *queue)
{
    struct job *job = queue->first;

    if (job)
        queue->first = job->next;
    return job;
}

static void free_job(struct job *job)
{
    code_object_release(job->object);
    VECTOR_FREE(&job->frames);
    VECTOR_FREE(&job->addresses);
    arena_deinit(&job->arena);
    free(job);
}

static const char *keep_text(struct job *job, const char *text)
{
    return text ? arena_strdup(&job->arena, text) : NULL;
}

static void keep_resolution(void *context, size_t index, const struct resolution *resolution)
{
    struct job *job = context;
    struct source_location *kept = arena_alloc(&job->arena, resolution->count * sizeof(*kept));

    for (size_t i = 0; i < resolution->count; i++) {
        const struct source_location *location = &resolution->locations[i];

        kept[i] = (struct source_location){keep_text(job, location->function),
                                           keep_text(job, location->file), location->line,
                                           location->relative_part};
    }
    job->answers[index].resolution =
        (struct resolution){kept, resolution->count, resolution->function_start, NULL};
}

static void resolve_kernel(struct namer *namer, struct job *job)
{
    for (size_t i = 0; i < job->addresses.count; i++) {
        struct kernel_symbol symbol;

        if (!kernel_symbols_find(namer->kernel, job->addresses.items[i], &symbol))
            symbol = (struct kernel_symbol){0};
        keep_resolution(job, i,
                        &(struct resolution){&(struct source_location){.function = symbol.name}, 1,
                                             job->addresses.items[i], NULL});
        job->answers[i].module = keep_text(job, symbol.module);
    }
    if (kernel_symbols_are_hidden(namer->kernel))
        job->problem = OBJECT_HIDDEN;
}

static void resolve(struct namer *namer, struct job *job)
{
    const struct code_object *object = job->object;

    job->answers = arena_alloc(&job->arena, job->frames.count * sizeof(*job->answers));
    if (!object)
        resolve_kernel(namer, job);
    else if (!native_symbols_resolve(namer->native,
                                     &(struct native_object){object->file, object->path,
                                                             object->identity, object->view},
                                     job->addresses.items, job->addresses.count, job->detail,
                                     keep_resolution, job))
        job->problem = OBJECT_UNREADABLE;
    job->ticket = object ? native_symbols_ticket(namer->native) : 0;
}

static void *run(void *context)
{
    struct namer *namer = context;

    pthread_mutex_lock(&namer->lock);
    while (!namer->should_stop) {
        struct job *job = dequeue(namer->urgent.first ? &namer->urgent : &namer->waiting);

        if (!job) {
            pthread_cond_wait(&namer->has_work, &namer->lock);
            continue;
        }
        pthread_mutex_unlock(&namer->lock);
        resolve(namer, job);
        pthread_mutex_lock(&namer->lock);
        enqueue(&namer->done, job);
        if (--namer->unfinished == 0)
            pthread_cond_signal(&namer->is_idle);
    }
    pthread_mutex_unlock(&namer->lock);
    return NULL;
}

struct error *namer_start(struct profile *profile, const char *const *debug_dirs,
                          size_t debug_dir_count, enum naming naming, struct namer **started)
{
    struct namer *namer = xcalloc(1, sizeof(*namer));

    *started = namer;
    namer->profile = profile;
    namer->naming = naming;
    namer->native = native_symbols_new(debug_dirs, debug_dir_count);
    if (naming == NAMING_WITHOUT_LINES)
        native_symbols_be_frugal(namer->native);
    namer->kernel = kernel_symbols_new();
    pthread_mutex_init(&namer->lock, NULL);
    pthread_cond_init(&namer->has_work, NULL);
    condition_init_monotonic(&namer->is_idle);

    int number = pthread_create(&namer->thread, NULL, run, namer);

    namer->is_running = number == 0;
    return number ? error_system(number, "cannot start a thread") : NULL;
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;
    pthread_mutex_lock(&namer->lock);
    namer->should_stop = true;
    pthread_cond_signal(&namer->has_work);
    pthread_mutex_unlock(&namer->lock);
    if (namer->is_running)
        pthread_join(namer->thread, NULL);
    for (struct job *job; (job = dequeue(&namer->urgent)) || (job = dequeue(&namer->waiting)) ||
                          (job = dequeue(&namer->done)) || (job = dequeue(&namer->deferred));)
        free_job(job);
    MAP_EACH (entry, &namer->open_jobs)
        free_job(entry->pointer);
    map_deinit(&namer->open_jobs);
    map_deinit(&namer->objects_with_lines);
    native_symbols_free(namer->native);
    kernel_symbols_free(namer->kernel);
    pthread_cond_destroy(&namer->has_work);
    pthread_cond_destroy(&namer->is_idle);
    pthread_mutex_destroy(&namer->lock);
    free(namer);
}

void namer_be_generous(struct namer *namer)
{
    native_symbols_be_generous(namer->native);
}

void namer_use_source(struct namer *namer, struct debug_source *source)
{
    bool reads_all = namer->naming == NAMING_WITH_LINES || namer->naming == NAMING_BEFORE_LINES;

    namer->source = source;
    native_symbols_use_source(namer->native, source, WAIT_NEVER,
                              reads_all ? NAMES_AND_LINES : NAMES_ONLY);
}

void namer_move_to(struct namer *namer, struct profile *profile)
{
    for (struct job *job; (job = dequeue(&namer->deferred));)
        free_job(job);
    namer->profile = profile;
}

void namer_forget_objects(struct namer *namer)
{
    map_deinit(&namer->objects_with_lines);
}

void namer_keep_only(struct namer *namer, const struct map *files)
{
    native_symbols_keep_only(namer->native, files);
}

static struct job *new_job(struct code_object *object, uint32_t profile_object,
                           enum name_detail detail)
{
    struct job *job = xcalloc(1, sizeof(*job));

    job->object = code_object_retain(object);
    job->profile_object = profile_object;
    job->detail = detail;
    return job;
}

static void add_to_job(struct job *job, const struct profile *profile, uint32_t frame)
{
    VECTOR_PUSH(&job->frames, frame);
    VECTOR_PUSH(&job->addresses, profile->frames.items[frame].address);
}

static bool wants_lines(const struct namer *namer, const struct code_object *object)
{
    if (!object || namer->naming != NAMING_BEFORE_OWN_LINES)
        return object && namer->naming != NAMING_WITHOUT_LINES;

    const struct elf_section *dwarf = elf_file_section(object->file, ".debug_info");

    return dwarf && !(dwarf->flags & SHF_COMPRESSED);
}

static bool names_before_lines(const struct namer *namer, const struct job *job)
{
    return namer->naming != NAMING_WITH_LINES && job->detail == NAMES_AND_LINES;
}

void namer_add(struct namer *namer, uint32_t frame, struct code_object *object)
{
    const struct frame *raw = &namer->profile->frames.items[frame];
    struct map_entry *entry =
        map_insert(&namer->open_jobs, (uint64_t)raw->variant << 32 | raw->object);

    if (!entry->pointer)
        entry->pointer =
            new_job(object, raw->object, wants_lines(namer, object) ? NAMES_AND_LINES : NAMES_ONLY);
    add_to_job(entry->pointer, namer->profile, frame);
}

/* With the lock held. */
static void hand_over(struct namer *namer, struct job *job)
{
    enqueue(job->detail == NAMES_ONLY ? &namer->urgent : &namer->waiting, job);
    namer->unfinished++;
    namer->outstanding++;
}

void namer_submit(struct namer *namer)
{
    if (namer->open_jobs.count == 0)
        return;
    pthread_mutex_lock(&namer->lock);
    MAP_EACH (entry, &namer->open_jobs) {
        struct job *job = entry->pointer;

        if (names_before_lines(namer, job) &&
            !map_find(&namer->objects_with_lines, job->profile_object)) {
            struct job *quick = new_job(job->object, job->profile_object, NAMES_ONLY);

            quick->is_quick = true;
            VECTOR_EACH (frame, &job->frames)
                add_to_job(quick, namer->profile, *frame);
            hand_over(namer, quick);
        }
        hand_over(namer, job);
    }
    pthread_mutex_unlock(&namer->lock);
    pthread_cond_signal(&namer->has_work);
    map_deinit(&namer->open_jobs);
}

static uint32_t location_of(struct profile *profile, uint32_t object,
                            const struct resolution *resolution)
{
    uint32_t outer = 0;

    for (size_t i = resolution->count; i-- > 0;) {
        const struct source_location *source = &resolution->locations[i];
        struct location location = {
            .line = source->line, .relative_part = source->relative_part, .inlined_into = outer};

        location.function = source->function ? profile_function(profile, source->function, object)
                                             : profile_unnamed_function(profile, object,
                                                                        resolution->function_start);
        location.file = source->file ? profile_string(profile, source->file) : 0;
        outer = profile_location(profile, location);
    }
    return outer;
}

static void apply(struct profile *profile, const struct job *job)
{
    for (size_t i = 0; i < job->frames.count; i++) {
        const struct answer *answer = &job->answers[i];
        SCOPED_FREE char *module = answer->module ? xasprintf("[%s]", answer->module) : NULL;
        uint32_t object = module ? profile_object(profile, module, "") : job->profile_object;

        profile_name_frame(profile, job->frames.items[i],
                           location_of(profile, object, &answer->resolution));
    }
    if (job->problem)
        profile->objects.items[job->profile_object].problem = job->problem;
}

/* Hands over again the jobs whose download is over. */
static void repeat_deferred(struct namer *namer)
{
    struct job_queue jobs = namer->deferred;
    uint64_t last_ended = namer->source->last_ended(namer->source);

    namer->deferred = (struct job_queue){0};
    pthread_mutex_lock(&namer->lock);
    for (struct job *job; (job = dequeue(&jobs));) {
        if (job->ticket > last_ended)
            enqueue(&namer->deferred, job);
        else
            hand_over(namer, job);
    }
    pthread_mutex_unlock(&namer->lock);
    pthread_cond_signal(&namer->has_work);
}

/* Frees the job, unless it is to be repeated. */
static void retire(struct namer *namer, struct job *job)
{
    namer->late_arrivals += job->is_repeat;
    if (!job->ticket || job->is_quick) {
        free_job(job);
        return;
    }
    arena_deinit(&job->arena);
    job->is_repeat = true;
    enqueue(&namer->deferred, job);
}

struct late_names namer_late_names(const struct namer *namer)
{
    return (struct late_names){namer->deferred.first != NULL, namer->late_arrivals};
}

bool namer_collect(struct namer *namer, uint64_t wait_ns)
{
    if (namer->deferred.first)
        repeat_deferred(namer);
    if (namer->outstanding == 0)
        return true;

    uint64_t end_ns = clock_now(CLOCK_MONOTONIC) + wait_ns;

    pthread_mutex_lock(&namer->lock);
    while (wait_ns && namer->unfinished &&
           condition_wait_until(&namer->is_idle, &namer->lock, end_ns))
        continue;

    struct job_queue done = namer->done;

    namer->done = (struct job_queue){0};
    pthread_mutex_unlock(&namer->lock);
    for (struct job *job; (job = dequeue(&done)); namer->outstanding--) {
        apply(namer->profile, job);
        if (names_before_lines(namer, job))
            map_insert(&namer->objects_with_lines, job->profile_object);
        retire(namer, job);
    }
    return namer->outstanding == 0;
}
